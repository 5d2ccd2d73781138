"""lsCNN on CASIA-FASD, as in section IV-B of the paper.

python -m liveness_jax.main --config configs/casia.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "casia"
    config.data.dev_subjects = 5
    config.training.augment = True
    config.paper.source = "Souza, Papa and Marana (2018), Table IV"
    config.paper.test_eer = 0.0444
    return config
