"""Which config fields make one run differ from another, in this release and in stored runs."""

import json
from collections.abc import Mapping
from typing import Any

from liveness_jax.files import to_json

# Where data is kept does not define a run. Its fingerprint does.
_LOCATIONS = ("data.root", "data.cache", "faces.weights", "vgg_lstm.weights", "two_view.weights", "init_from")
# Runs that were stored before a field existed behaved as if it had this value.
_ADDED_FIELDS = {
    "family": "lscnn",
    "data.target": "",
    "data.protocol": "",
    "data.fold": 0,
    "data.clip_frames": 0,
    "faces.detector": "mtcnn",
    "faces.min_size": 40,
    "faces.eye_distance": 35.0,
    "faces.margin": 0.0,
    "faces.resampling": "nearest",
    "training.augment": False,
    "training.precision": "float32",
    "training.validate_frames": 15,
    "paper.test_hter": None,
}
_LSCNN_ONLY = (
    "local_pretraining",
    "model.",
    "patchnets.",
    "lscnn.",
    "data.face_size",
    "faces.eye_distance",
    "faces.resampling",
    "training.precision",
    "training.init_std",
    "training.top_init_std",
)
_VGG16_ONLY = ("vgg_lstm.weights", "vgg_lstm.frozen_blocks")
_IDLE_WITH: dict[str, tuple[str, ...]] = {
    "lscnn": ("vgg_lstm.", "two_view."),
    "vgg_lstm": (*_LSCNN_ONLY, "two_view."),
    "two_view": (*_LSCNN_ONLY, "vgg_lstm.", "faces.margin"),
}


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def idle_fields(fields: Mapping[str, Any]) -> list[str]:
    """Those that belong to another model than the one that `fields` choose."""
    idle = _IDLE_WITH[fields["family"]]
    if fields.get("vgg_lstm.backbone") != "vgg16":
        idle += _VGG16_ONLY
    return [name for name in fields if name.startswith(idle)]


def defining_fields(config: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that make one run differ from another, by dotted name, as JSON holds them."""
    stored = flatten(json.loads(to_json(config)))
    stored |= {name: value for name, value in _ADDED_FIELDS.items() if name not in stored}
    idle = idle_fields(stored)
    return {
        name: value for name, value in stored.items() if name not in idle and not name.startswith(_LOCATIONS)
    }


def changed_fields(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    old, new = defining_fields(before), defining_fields(after)
    return {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
