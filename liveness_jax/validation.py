"""The values that each config field may take."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ml_collections import ConfigDict

from liveness_jax.config import architecture_of, default_config, fields
from liveness_jax.errors import LivenessError
from liveness_jax.faces.settings import DETECTORS, RESAMPLINGS
from liveness_jax.models.architecture import (
    BACKBONES,
    BOTTLENECKS,
    FAMILIES,
    FEATURES,
    PRECISIONS,
    TEMPORAL_LAYERS,
    VGG_BLOCKS,
    VIEWS,
    Architecture,
    SequenceArchitecture,
)

Rule = tuple[str, Callable[[Any], bool]]


def _between(low: int, high: int) -> Rule:
    return f"from {low:,} to {high:,}", lambda value: low <= value <= high


def _one_of(names: Sequence[str]) -> Rule:
    return " or ".join(names), lambda value: value in names


_NOT_NEGATIVE: Rule = ("0 or more", lambda value: value >= 0)
_POSITIVE: Rule = ("above 0", lambda value: 0 < value < math.inf)
_FRACTION: Rule = ("at least 0 and below 1", lambda value: 0 <= value < 1)
_STEPS = _between(1, 10**9)
_RULES: dict[str, Rule] = {
    "seed": _between(0, 2**32 - 1),
    "max_steps": _STEPS,
    "family": _one_of(FAMILIES),
    "data.clip_frames": _NOT_NEGATIVE,
    "data.face_size": _between(16, 512),
    "data.dev_subjects": _NOT_NEGATIVE,
    "data.demo_subjects": _between(4, 1000),
    "data.fold": _between(0, 6),
    "faces.detector": _one_of(DETECTORS),
    "faces.min_size": _between(12, 4096),
    "faces.eye_distance": _between(8, 96),
    "faces.margin": _between(0, 2),
    "faces.resampling": _one_of(RESAMPLINGS),
    "model.widths": (
        "one or more whole numbers above 0",
        lambda widths: bool(widths) and all(isinstance(width, int) and width > 0 for width in widths),
    ),
    "model.kernel": _POSITIVE,
    "model.stride": _POSITIVE,
    "model.hidden": _POSITIVE,
    "model.grid": _POSITIVE,
    "model.dropout": _FRACTION,
    "model.norm_decay": _FRACTION,
    "training.batch_size": _between(2, 4096),  # Batch norm needs two values.
    "training.precision": _one_of(PRECISIONS),
    "training.adam_b1": _FRACTION,
    "training.adam_b2": _FRACTION,
    "training.init_std": _POSITIVE,
    "training.top_init_std": _POSITIVE,
    "training.log_every": _STEPS,
    "training.validate_every": _STEPS,
    "training.validate_frames": _NOT_NEGATIVE,
    "training.checkpoint_every": _STEPS,
    "patchnets.steps": _STEPS,
    "patchnets.learning_rate": _POSITIVE,
    "lscnn.steps": _STEPS,
    "lscnn.learning_rate": _POSITIVE,
    "vgg_lstm.backbone": _one_of(BACKBONES),
    "vgg_lstm.frozen_blocks": _between(0, len(VGG_BLOCKS)),
    "vgg_lstm.features": _one_of(FEATURES),
    "vgg_lstm.patch_size": _between(16, 512),
    "vgg_lstm.patches": _between(1, 64),
    "vgg_lstm.frames": _between(1, 256),
    "vgg_lstm.bottleneck": _one_of(BOTTLENECKS),
    "vgg_lstm.temporal": _one_of(TEMPORAL_LAYERS),
    "vgg_lstm.lstm_units": _between(1, 4096),
    "vgg_lstm.steps": _STEPS,
    "vgg_lstm.learning_rate": _POSITIVE,
    "vgg_lstm.weight_decay": _FRACTION,
    "vgg_lstm.softmax_penalty": _FRACTION,
    "vgg_lstm.micro_batch": _POSITIVE,
    "two_view.views": _one_of(VIEWS),
    "two_view.simulated_share": _between(0, 1),
    "two_view.steps": _STEPS,
    "two_view.learning_rate": _POSITIVE,
    "paper.test_eer": _FRACTION,
    "paper.test_hter": _FRACTION,
}
_OPTIONAL = {name for name, value in fields(default_config()).items() if value is None}


def validate(config: ConfigDict) -> None:
    for name, value in fields(config).items():
        if value is None and name not in _OPTIONAL:
            raise LivenessError(f"config.{name} needs a value.")
        if value is not None and name in _RULES:
            requirement, holds = _RULES[name]
            if not holds(value):
                raise LivenessError(f"config.{name} is {value}, but must be {requirement}.")
    architecture = architecture_of(config)
    if isinstance(architecture, SequenceArchitecture):
        architecture.check()
    elif isinstance(architecture, Architecture):
        architecture.check("face")
        if config.local_pretraining:
            architecture.patchnet().check("patch")
