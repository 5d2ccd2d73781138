"""lsCNN on NUAA's normalized release, as in section IV-A of the paper.

python -m liveness_jax.main --config configs/nuaa.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "nuaa"
    config.data.face_size = 64
    config.model.widths = (90, 135)
    config.model.kernel = 5
    config.model.stride = 2
    config.model.hidden = 1350
    # At 0.999 the running averages of so short a run trail far behind the weights.
    config.model.norm_decay = 0.99
    config.patchnets.steps = 2000
    config.lscnn.steps = 2000
    config.paper.source = "Souza, Papa and Marana (2018), section IV-A"
    config.paper.test_eer = 0.1410
    return config
