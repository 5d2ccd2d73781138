"""The full lsCNN on simulated faces, on a short schedule. Needs no download.

python -m liveness_jax.main --config configs/demo.py
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    # The paper's values suit 100,000 steps. These let a few hundred do.
    config.model.norm_decay = 0.8
    config.training.batch_size = 32
    config.training.init_std = 0.05
    config.training.log_every = 10
    config.training.validate_every = 50
    config.training.checkpoint_every = 100
    config.patchnets.steps = 500
    config.patchnets.learning_rate = 3e-3
    config.lscnn.steps = 400
    config.lscnn.learning_rate = 5e-4
    return config
