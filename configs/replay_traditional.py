"""The control for `replay`: the same network, trained on whole faces from random weights.

python -m liveness_jax.main --config configs/replay_traditional.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("replay")
    config.local_pretraining = False
    config.paper.test_hter = 0.0175
    return config
