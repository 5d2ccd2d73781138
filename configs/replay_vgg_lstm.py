"""VGG-16 with an LSTM on Replay-Attack, with the paper's 30 training and 20 test subjects.

python -m liveness_jax.main --config configs/replay_vgg_lstm.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.family = "vgg_lstm"
    config.data.name = "replay"
    config.data.protocol = "30_20"
    config.data.dev_subjects = 5
    config.faces.detector = "haar"
    config.training.batch_size = 8
    config.training.validate_every = 500
    config.paper.source = "Muhtasim, Pavel and Tan (2022), Table 2"
    config.paper.test_eer = 0.0030
    config.paper.test_hter = 0.0152
    return config
