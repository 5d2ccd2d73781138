"""The control for `nuaa`: the same network, trained on whole faces from random weights.

python -m liveness_jax.main --config configs/nuaa_traditional.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("nuaa")
    config.local_pretraining = False
    config.paper.test_eer = 0.2311
    return config
