"""The lsCNN paper's video recipe on MSU-MFSD.

python -m liveness_jax.main --config configs/msu.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "msu"
    config.data.dev_subjects = 4
    config.training.augment = True
    return config
