"""lsCNN on Replay-Attack, as in section IV-B of the paper.

python -m liveness_jax.main --config configs/replay.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "replay"
    config.training.augment = True
    config.training.validate_every = 500
    config.paper.source = "Souza, Papa and Marana (2018), Table III"
    config.paper.test_hter = 0.0250
    return config
