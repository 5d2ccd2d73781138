"""Our recipe for VGG-16 with an LSTM on NUAA's raw release: the paper's model, on wide simulated scenes.

python -m liveness_jax.main --config configs/nuaa_vgg_lstm_robust.py --config.data.root=DIR
"""

from ml_collections import ConfigDict

from liveness_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("nuaa_vgg_lstm")
    config.faces.detector = "mtcnn"
    config.faces.margin = 0.7
    config.scenes.examples = 1_000_000  # So many that each one that is drawn is new.
    config.scenes.simulated_share = 0.5
    config.scenes.only_edges_tell = True
    config.training.augment = True
    config.training.batch_size = 16
    # Only at the end: development people from the training days cannot tell which step suits a new day.
    config.training.validate_every = 0
    config.vgg_lstm.crop_size = 56
    config.vgg_lstm.patch_size = 48
    config.vgg_lstm.frames = 2
    config.vgg_lstm.patches = 1
    config.vgg_lstm.steps = 250
    config.vgg_lstm.schedule = "cosine"
    config.vgg_lstm.warm_up_steps = 30
    # The softmax and the LSTM give small values, so at the usual rate all scores would stay near 0.
    config.vgg_lstm.output_speed = 100
    return config
