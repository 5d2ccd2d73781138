"""What a config trains, in order. The rest of `training` does not know one model from another."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from flax import traverse_util
from ml_collections import ConfigDict

from liveness_jax.data.feeds import Feed, feed_for
from liveness_jax.models.architecture import (
    LSCNN,
    TWO_VIEW,
    VGG16,
    VGG_LSTM,
    AnyArchitecture,
    SequenceArchitecture,
    TwoViewArchitecture,
)
from liveness_jax.models.contract import Variables
from liveness_jax.models.lscnn import LsCNN, PatchNets
from liveness_jax.models.pretrained import insert_pretrained
from liveness_jax.models.surgery import assemble_lscnn
from liveness_jax.models.transfer import continue_from
from liveness_jax.models.two_view import TwoView
from liveness_jax.models.vgg_lstm import VggLstm
from liveness_jax.training.scenes.examples import Mixture

PATCHNETS = "patchnets"
_WARM_UP_STEPS, _OUTPUT_SPEED, _LABEL_SMOOTHING = 10, 4, 0.05


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    module: Any  # A Linen module that keeps the contract of `models/contract.py`.
    feed: Feed
    initialise: Callable[[Variables], Variables]  # From the stage before, or from what the run starts from.
    optimizer: optax.GradientTransformation
    steps: int
    shuffle_seed: int
    dropout_seed: int
    settings: ConfigDict  # The config's `training` section.
    micro_batches: int = 1
    penalty_weight: float = 0
    label_smoothing: float = 0
    mixture: Mixture | None = None  # If given, examples are made afresh, and there are no epochs.


def plan_stages(
    config: ConfigDict, architecture: AnyArchitecture, pixel_mean: tuple[float, ...]
) -> list[Stage]:
    """The last one gives the model."""
    if isinstance(architecture, SequenceArchitecture):
        return [_sequence_stage(config, architecture)]
    if isinstance(architecture, TwoViewArchitecture):
        return [_two_view_stage(config, architecture)]
    settings = config.training
    init_std = settings.top_init_std if config.local_pretraining else settings.init_std
    lscnn = LsCNN(architecture, pixel_mean, init_std, settings.precision)
    if not config.local_pretraining:
        return [_stage(config, LSCNN, lscnn, _from_scratch)]
    patchnets = PatchNets(architecture, pixel_mean, settings.init_std, settings.precision)
    return [_stage(config, PATCHNETS, patchnets, _from_scratch), _stage(config, LSCNN, lscnn, assemble_lscnn)]


def _sequence_stage(config: ConfigDict, architecture: SequenceArchitecture) -> Stage:
    inherit = insert_pretrained if architecture.backbone == VGG16 else _from_scratch
    stage = _stage(config, VGG_LSTM, VggLstm(architecture), inherit)
    batch, most = config.training.batch_size, config.vgg_lstm.micro_batch or architecture.clips_per_pass
    return dataclasses.replace(
        stage,
        # Added to the gradient, as Adam's weight decay is in Caffe and PyTorch.
        optimizer=optax.chain(optax.add_decayed_weights(config.vgg_lstm.weight_decay), stage.optimizer),
        penalty_weight=config.vgg_lstm.softmax_penalty,
        micro_batches=next(n for n in range(1, batch + 1) if batch % n == 0 and batch // n <= most),
    )


def _two_view_stage(config: ConfigDict, architecture: TwoViewArchitecture) -> Stage:
    stage = _stage(config, TWO_VIEW, TwoView(architecture), insert_pretrained)
    warm_up = min(_WARM_UP_STEPS, stage.steps - 1)
    schedule = optax.warmup_cosine_decay_schedule(1 / (warm_up + 1), 1, warm_up, stage.steps)
    # The output layers start from zero, and the rest from ImageNet.
    faster_outputs = optax.masked(
        optax.scale(_OUTPUT_SPEED),
        lambda params: traverse_util.path_aware_map(lambda path, _: "output" in path, params),
    )
    return dataclasses.replace(
        stage,
        optimizer=optax.chain(stage.optimizer, optax.scale_by_schedule(schedule), faster_outputs),
        label_smoothing=_LABEL_SMOOTHING,
        mixture=Mixture(config.two_view.simulated_share, config.training.augment),
    )


def _stage(
    config: ConfigDict,
    name: str,
    module: LsCNN | PatchNets | VggLstm | TwoView,
    inherit: Callable[[Variables, Variables], Variables],
) -> Stage:
    # By name and not position, so that lsCNN and its control see the same batches.
    seeds = np.random.SeedSequence([config.seed, zlib.crc32(name.encode())])
    init_seed, shuffle_seed, dropout_seed = seeds.generate_state(3).tolist()

    def initialise(previous: Variables) -> Variables:
        fresh = dict(module.init(jax.random.key(init_seed), module.blank_inputs()))
        return (continue_from if config.init_from else inherit)(previous, fresh)

    settings, feed = config.training, feed_for(module.architecture)
    optimizer = optax.adam(config[name].learning_rate, settings.adam_b1, settings.adam_b2)
    steps = min(config[name].steps, config.max_steps or config[name].steps)
    return Stage(name, module, feed, initialise, optimizer, steps, shuffle_seed, dropout_seed, settings)


def _from_scratch(previous: Variables, fresh: Variables) -> Variables:
    return fresh
