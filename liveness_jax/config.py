"""Shared defaults, config files, and the network and crops that a config chooses."""

import dataclasses
import runpy
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict, config_dict

from liveness_jax.config_fields import flatten
from liveness_jax.errors import LivenessError, suggestion
from liveness_jax.faces.settings import PAPER_CROP_SIZE, FaceSettings
from liveness_jax.models.architecture import (
    BOTH,
    FLOAT32,
    LSCNN,
    TWO_VIEW,
    VGG16,
    VGG_LSTM,
    WIDE_CROP_SIZE,
    WIDE_EYE_DISTANCE,
    AnyArchitecture,
    Architecture,
    SequenceArchitecture,
    TwoViewArchitecture,
)


def default_config() -> ConfigDict:
    """The papers' families are as in their papers. docs/configuration.md explains each field."""
    return ConfigDict(
        {
            "seed": 0,
            "max_steps": config_dict.placeholder(int),
            "family": LSCNN,
            "init_from": "",
            "local_pretraining": True,
            "data": {
                "name": "demo",
                "target": "",
                "protocol": "",
                "fold": 0,
                "clip_frames": 0,
                "root": "",
                "roots": dict.fromkeys(
                    ("replay", "casia", "msu", "oulu", "nuaa_raw", "nuaa_detected", "custom"), ""
                ),
                "cache": "",
                "face_size": 96,
                "dev_subjects": 0,
                "demo_subjects": 64,
            },
            "faces": {
                "detector": FaceSettings.detector,
                "weights": "",
                "min_size": FaceSettings.min_size,
                "eye_distance": FaceSettings.eye_distance,
                "margin": FaceSettings.margin,
                "resampling": FaceSettings.resampling,
            },
            "model": {
                "widths": (27, 36, 45, 54),
                "kernel": 3,
                "stride": 1,
                "hidden": 450,
                "grid": 3,
                "dropout": 0.5,
                "norm_decay": 0.999,
            },
            "training": {
                "batch_size": 64,
                "augment": False,
                "precision": FLOAT32,
                "adam_b1": 0.9,
                "adam_b2": 0.999,
                "init_std": 1e-4,
                "top_init_std": 0.01,
                "log_every": 20,
                "validate_every": 200,
                "validate_frames": 15,
                "checkpoint_every": 500,
            },
            "patchnets": {"steps": 5_000, "learning_rate": 1e-4},
            "lscnn": {"steps": 100_000, "learning_rate": 1e-4},
            "vgg_lstm": {
                "backbone": VGG16,
                "weights": "",
                "frozen_blocks": 0,
                "features": "hsv_lbp",
                "patch_size": 64,
                "patches": 4,
                "frames": 8,
                "bottleneck": "softmax",
                "temporal": "lstm",
                "lstm_units": 100,
                "steps": 10_000,
                "learning_rate": 1e-4,
                "weight_decay": 1e-6,
                "softmax_penalty": 0.01,
                "micro_batch": config_dict.placeholder(int),
            },
            "two_view": {
                "weights": "",
                "views": BOTH,
                "simulated_share": 0.8,
                "steps": 600,
                "learning_rate": 2.5e-4,
            },
            "paper": {
                "source": "",
                "test_eer": config_dict.placeholder(float),
                "test_hter": config_dict.placeholder(float),
            },
        }
    ).lock()


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parent
    # A wheel carries the folder inside the package, and a checkout beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in folder.glob("*.py")}


def load_config(name_or_path: str) -> ConfigDict:
    """The config of a Python file's `get_config()`, or the shipped one of that bare name."""
    shipped = shipped_configs()
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise LivenessError(
            f"{name_or_path} is neither a file nor a shipped config. {suggestion(path.stem, shipped)}"
        )
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        raise LivenessError(
            f"{path}: its get_config() could not be run. {type(error).__name__}: {error}"
        ) from error
    if not isinstance(config, ConfigDict) or fields(config).keys() != fields(default_config()).keys():
        raise LivenessError(f"{path}: get_config() must return an amended default_config().")
    return config


def fields(config: ConfigDict) -> dict[str, Any]:
    """Every value, under its dotted name."""
    return flatten(config.to_dict())


def architecture_of(config: ConfigDict) -> AnyArchitecture:
    if config.family == TWO_VIEW:
        return TwoViewArchitecture(config.two_view.views)
    if config.family == LSCNN:
        return Architecture(input_size=config.data.face_size, **config.model.to_dict())
    sizes = {field.name: config.vgg_lstm[field.name] for field in dataclasses.fields(SequenceArchitecture)}
    return SequenceArchitecture(**sizes if sizes["backbone"] == VGG16 else sizes | {"frozen_blocks": 0})


def face_settings_of(config: ConfigDict) -> FaceSettings:
    shared = {name: value for name, value in config.faces.items() if name != "weights"}
    if config.family == TWO_VIEW:
        eye_distance = WIDE_EYE_DISTANCE * PAPER_CROP_SIZE / WIDE_CROP_SIZE
        return FaceSettings(WIDE_CROP_SIZE, shared["detector"], shared["min_size"], eye_distance, 0.0, "area")
    return FaceSettings(size=None if config.family == VGG_LSTM else config.data.face_size, **shared)
