"""VGG-16 with an LSTM on CASIA-FASD, with the paper's 30 training and 20 test subjects.

python -m liveness_jax.main --config configs/casia_vgg_lstm.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("replay_vgg_lstm")
    config.data.name = "casia"
    config.paper.test_eer = 0.0067
    config.paper.test_hter = 0.0071
    return config
