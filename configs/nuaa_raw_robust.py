"""Our recipe for lsCNN on NUAA's raw release: the paper's network and two steps, on wide simulated scenes.

python -m liveness_jax.main --config configs/nuaa_raw_robust.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("nuaa_raw")
    config.faces.margin = 1.25
    config.faces.resampling = "area"
    config.scenes.examples = 32_000
    config.scenes.only_edges_tell = True
    config.training.batch_size = 32
    # Only at the end: development people from the training days cannot tell which step suits a new day.
    config.training.validate_every = 0
    config.patchnets.steps = 500
    config.patchnets.learning_rate = config.lscnn.learning_rate = 1e-3
    config.lscnn.schedule = "cosine"
    config.lscnn.weight_averaging = 0.99
    return config
