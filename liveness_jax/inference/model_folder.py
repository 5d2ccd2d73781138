"""A trained model on disk: safetensors weights, and JSON that says how to use them."""

import dataclasses
import hashlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from liveness_jax.errors import LivenessError
from liveness_jax.faces.settings import BOX_CROP, EYE_CROP, FaceSettings
from liveness_jax.files import read_text, read_versioned_json, write_atomically, write_json
from liveness_jax.models.architecture import LSCNN, VGG_LSTM, Architecture, SequenceArchitecture
from liveness_jax.models.contract import Variables
from liveness_jax.models.lscnn import PIXEL_SCALE, LsCNN
from liveness_jax.models.vgg_lstm import VggLstm
from liveness_jax.models.weight_files import read_weights, require_shapes

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, SEEN_FILES = "model.json", "weights.safetensors", "seen_files.txt"
_OWN_CROPS = (EYE_CROP, BOX_CROP)


@dataclasses.dataclass(frozen=True)
class Model:
    module: LsCNN | VggLstm
    variables: Variables
    crop: str
    face_settings: FaceSettings
    threshold: float
    calibrated: bool
    simulated: bool
    provenance: dict[str, Any]


def save_model(folder: Path, model: Model, seen: Collection[str]) -> None:
    """`seen` holds the SHA-256 digests of the files that the model was trained or tuned on."""
    write_atomically(folder / SEEN_FILES, "".join(f"{digest}\n" for digest in sorted(seen)))
    flat = traverse_util.flatten_dict(model.variables, sep="/")
    weights = {name: np.ascontiguousarray(array) for name, array in flat.items()}
    trained_on = {"trained_on": "simulated data" if model.simulated else "real data"}
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(weights, trained_on))
    description = {
        "format_version": FORMAT_VERSION,
        "family": LSCNN if isinstance(model.module, LsCNN) else VGG_LSTM,
        "simulated": model.simulated,
        "calibrated": model.calibrated,
        "threshold": model.threshold,
        "architecture": dataclasses.asdict(model.module.architecture),
        "preprocessing": {
            "crop": model.crop,
            "faces": dataclasses.asdict(model.face_settings) if model.crop in _OWN_CROPS else None,
            **_describe_pixels(model.module),
        },
        "provenance": model.provenance,
    }
    write_json(folder / DESCRIPTION, description)


def load_model(folder: Path) -> Model:
    description = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    try:
        sizes, preprocessing = description["architecture"], description["preprocessing"]
        module = _BUILDERS[description["family"]](sizes, preprocessing)
        stored = {name: description[name] for name in ("threshold", "calibrated", "simulated", "provenance")}
        crop, face_settings = _read_crop(preprocessing, sizes.get("input_size"))
        return Model(module, _load_weights(folder / WEIGHTS, module), crop, face_settings, **stored)
    except (KeyError, TypeError) as error:
        raise LivenessError(f"{folder / DESCRIPTION}: a field is missing or wrong ({error}).") from error


def read_seen_files(folder: Path) -> set[str]:
    """Empty if the list was removed before the model was passed on, or the model is older than it."""
    return set(read_text(folder / SEEN_FILES).split()) if (folder / SEEN_FILES).exists() else set()


def weights_digest(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()


def _describe_pixels(module: LsCNN | VggLstm) -> dict[str, Any]:
    if isinstance(module, VggLstm):
        return {"colour": "rgb"}
    colour = "grey" if len(module.pixel_mean) == 1 else "rgb"
    return {"colour": colour, "pixel_mean": module.pixel_mean, "pixel_scale": PIXEL_SCALE}


def _build_lscnn(sizes: dict[str, Any], preprocessing: dict[str, Any]) -> LsCNN:
    sizes = sizes | {"widths": tuple(sizes["widths"])}
    return LsCNN(Architecture(**sizes), tuple(preprocessing["pixel_mean"]))


def _build_vgg_lstm(sizes: dict[str, Any], preprocessing: dict[str, Any]) -> VggLstm:
    return VggLstm(SequenceArchitecture(**sizes))


_BUILDERS: dict[str, Callable[..., LsCNN | VggLstm]] = {LSCNN: _build_lscnn, VGG_LSTM: _build_vgg_lstm}


def _read_crop(preprocessing: dict[str, Any], size: int | None) -> tuple[str, FaceSettings]:
    if preprocessing["crop"] == "simulated_demo":  # Release 0.1's demo drew its crops, with about this view.
        return EYE_CROP, FaceSettings(size, eye_distance=25.0, resampling="area")
    if preprocessing["crop"] in _OWN_CROPS:
        return preprocessing["crop"], FaceSettings(**preprocessing["faces"])
    return preprocessing["crop"], FaceSettings(size)


def _load_weights(path: Path, module: LsCNN | VggLstm) -> Variables:
    weights = read_weights(path)
    blank = jax.eval_shape(lambda: module.init(jax.random.key(0), module.blank_inputs()))
    expected = {name: leaf.shape for name, leaf in traverse_util.flatten_dict(blank, sep="/").items()}
    require_shapes(weights, expected, f"{path} does not fit its {DESCRIPTION}")
    return traverse_util.unflatten_dict(weights, sep="/")
