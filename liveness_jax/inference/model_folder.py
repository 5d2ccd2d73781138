"""A trained model on disk: safetensors weights, and JSON that says how to use them."""

import dataclasses
import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from liveness_jax.errors import LivenessError
from liveness_jax.faces.settings import EYE_CROP, FaceSettings
from liveness_jax.files import read_text, read_versioned_json, write_atomically, write_json
from liveness_jax.models.architecture import Architecture
from liveness_jax.models.lscnn import PIXEL_SCALE, LsCNN, Variables

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, SEEN_FILES = "model.json", "weights.safetensors", "seen_files.txt"


@dataclasses.dataclass(frozen=True)
class Model:
    module: LsCNN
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
        "family": "lscnn",
        "simulated": model.simulated,
        "calibrated": model.calibrated,
        "threshold": model.threshold,
        "architecture": dataclasses.asdict(model.module.architecture),
        "preprocessing": {
            "crop": model.crop,
            "faces": dataclasses.asdict(model.face_settings) if model.crop == EYE_CROP else None,
            "colour": "grey" if len(model.module.pixel_mean) == 1 else "rgb",
            "pixel_mean": model.module.pixel_mean,
            "pixel_scale": PIXEL_SCALE,
        },
        "provenance": model.provenance,
    }
    write_json(folder / DESCRIPTION, description)


def load_model(folder: Path) -> Model:
    description = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    try:
        sizes, preprocessing = description["architecture"], description["preprocessing"]
        architecture = Architecture(**sizes | {"widths": tuple(sizes["widths"])})
        module = LsCNN(architecture, tuple(preprocessing["pixel_mean"]))
        stored = {name: description[name] for name in ("threshold", "calibrated", "simulated", "provenance")}
        crop, face_settings = _read_crop(preprocessing, architecture.input_size)
        return Model(module, _load_weights(folder / WEIGHTS, module), crop, face_settings, **stored)
    except (KeyError, TypeError) as error:
        raise LivenessError(f"{folder / DESCRIPTION}: a field is missing or wrong ({error}).") from error


def read_seen_files(folder: Path) -> set[str]:
    """Empty if the list was removed before the model was passed on, or the model is older than it."""
    return set(read_text(folder / SEEN_FILES).split()) if (folder / SEEN_FILES).exists() else set()


def weights_digest(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()


def _read_crop(preprocessing: dict[str, Any], size: int) -> tuple[str, FaceSettings]:
    if preprocessing["crop"] == "simulated_demo":  # Release 0.1's demo drew its crops, with about this view.
        return EYE_CROP, FaceSettings(size, eye_distance=25.0, resampling="area")
    if preprocessing["crop"] == EYE_CROP:
        return EYE_CROP, FaceSettings(**preprocessing["faces"])
    return preprocessing["crop"], FaceSettings(size)


def _load_weights(path: Path, module: LsCNN) -> Variables:
    try:
        weights = safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise LivenessError(f"{path}: missing or damaged ({error}).") from error
    size = module.architecture.input_size
    face = jax.ShapeDtypeStruct((1, size, size, len(module.pixel_mean)), np.uint8)
    expected = traverse_util.flatten_dict(jax.eval_shape(module.init, jax.random.key(0), face), sep="/")
    faults = {
        "missing": expected.keys() - weights.keys(),
        "unexpected": weights.keys() - expected.keys(),
        "wrong shape": {n for n in weights.keys() & expected.keys() if weights[n].shape != expected[n].shape},
    }
    if listed := [f"{fault}: {', '.join(sorted(names))}" for fault, names in faults.items() if names]:
        raise LivenessError(f"{path} does not fit its {DESCRIPTION} ({'; '.join(listed)}).")
    return traverse_util.unflatten_dict(weights, sep="/")
