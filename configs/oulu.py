"""The lsCNN paper's video recipe on OULU-NPU. Protocols 3 and 4 need --config.data.fold=1 to 6.

python -m liveness_jax.main --config configs/oulu.py --config.data.root=DIR --config.data.protocol=1
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "oulu"
    config.data.protocol = "1"
    config.training.augment = True
    config.training.validate_every = 1000
    return config
