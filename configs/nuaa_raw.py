"""The full 96 × 96 lsCNN on faces that MTCNN finds in NUAA's raw release, on a shorter schedule.

python -m liveness_jax.main --config configs/nuaa_raw.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "nuaa_raw"
    config.data.dev_subjects = 2
    config.training.augment = True
    config.training.validate_every = 100
    # At 0.999 the running averages of so short a run trail far behind the weights.
    config.model.norm_decay = 0.99
    config.patchnets.steps = 2000
    config.lscnn.steps = 2000
    return config
