"""Trains on some data sets and tests on another, which decides nothing. DIR holds them all.

python -m liveness_jax.main --config configs/cross.py --config.data.root=DIR
Another task: --config.data.name=oulu,casia,replay --config.data.target=msu
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "casia"
    config.data.target = "replay"
    config.data.dev_subjects = 4
    config.training.augment = True
    config.training.validate_every = 1000
    return config
