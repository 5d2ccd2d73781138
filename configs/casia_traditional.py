"""The control for `casia`: the same network, trained on whole faces from random weights.

python -m liveness_jax.main --config configs/casia_traditional.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("casia")
    config.local_pretraining = False
    return config
