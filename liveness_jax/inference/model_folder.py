"""A trained model on disk: safetensors weights, and JSON that says how to use them. Reading needs no JAX."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from liveness_jax.data.feeds import FaceSides
from liveness_jax.errors import LivenessError
from liveness_jax.faces.settings import DETECTORS, EYE_CROP, RESAMPLINGS, FaceSettings
from liveness_jax.files import file_digest, read_text, read_versioned_json, write_atomically, write_json
from liveness_jax.inference.model import FORMAT_VERSION, OWN_CROPS, Model
from liveness_jax.models.architecture import LSCNN, AnyArchitecture
from liveness_jax.models.weight_files import read_weights, require_shapes
from liveness_jax.run_folder import RunFolder

DESCRIPTION, WEIGHTS, SEEN_FILES = "model.json", "weights.safetensors", "seen_files.txt"
_TUNED, _DIGEST = "tuned", "weights_sha256"
_PROVENANCE = {"name": str, "step": int, "config": dict, "data": dict}


class Seen(NamedTuple):
    """SHA-256 digests of the files that shaped the weights, and of those that chose step or threshold."""

    trained: frozenset[str] = frozenset()
    tuned: frozenset[str] = frozenset()

    @property
    def all(self) -> frozenset[str]:
        return self.trained | self.tuned


def find_model(folder: Path) -> Path:
    """Users may name a model folder or its run."""
    in_run = RunFolder(folder).model
    return in_run if in_run.is_dir() else folder


def save_model(folder: Path, model: Model, seen: Seen) -> None:
    lines = [digest if digest in seen.trained else f"{digest} {_TUNED}" for digest in sorted(seen.all)]
    write_atomically(folder / SEEN_FILES, "".join(f"{line}\n" for line in lines))
    weights = {name: np.ascontiguousarray(array) for name, array in model.weights.items()}
    trained_on = {"trained_on": "simulated data" if model.simulated else "real data"}
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(weights, trained_on))
    write_json(folder / DESCRIPTION, model.describe() | {_DIGEST: weights_digest(folder)})


def read_model(folder: Path) -> Model:
    """Without JAX, and so without `load_model`'s check of every weight's shape."""
    if not (folder / DESCRIPTION).is_file():
        cause = f"has no {DESCRIPTION}" if folder.is_dir() else "is not a folder"
        raise LivenessError(f"{folder} {cause}. Name a model folder, or the folder of a finished run.")
    description = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    try:
        model = _without_weights(description)
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise LivenessError(f"{folder / DESCRIPTION}: a field is missing or wrong ({error}).") from error
    weights = read_weights(folder / WEIGHTS)
    # Before release 0.4 there was no digest.
    if _DIGEST in description and description[_DIGEST] != weights_digest(folder):
        raise LivenessError(
            f"{folder / WEIGHTS}: damaged, or not the file that was saved with {DESCRIPTION}."
        )
    return dataclasses.replace(model, weights=weights)


def load_model(folder: Path) -> Model:
    """For use with JAX."""
    import jax
    from flax import traverse_util

    model = read_model(folder)
    blank = jax.eval_shape(lambda: model.module.init(jax.random.key(0), model.module.blank_inputs()))
    expected = {name: leaf.shape for name, leaf in traverse_util.flatten_dict(blank, sep="/").items()}
    require_shapes(model.weights, expected, f"{folder / WEIGHTS} does not fit its {DESCRIPTION}")
    return model


def read_seen_files(folder: Path) -> Seen:
    """Empty if the list was removed before the model was passed on, or the model is older than it."""
    text = read_text(folder / SEEN_FILES) if (folder / SEEN_FILES).exists() else ""
    rows = [row for line in text.splitlines() if (row := line.split())]
    return Seen(*(frozenset(row[0] for row in rows if (_TUNED in row) == tuned) for tuned in (False, True)))


def weights_digest(folder: Path) -> str:
    return file_digest(folder / WEIGHTS)


def _without_weights(description: dict[str, Any]) -> Model:
    kinds = {"threshold": float, "calibrated": bool, "simulated": bool, "provenance": dict}
    stored, preprocessing = _checked(description, kinds), description["preprocessing"]
    _checked(_checked(stored["provenance"], _PROVENANCE)["data"], {"title": str, "fingerprint": str})
    architectures = {kind.family: kind for kind in get_args(AnyArchitecture)}
    if (family := description["family"]) not in architectures:
        raise ValueError(f"the family {family!r} is unknown, so a newer release may have written it")
    architecture = _record(architectures[family], description["architecture"])
    pixel_mean = tuple(map(float, preprocessing["pixel_mean"])) if family == LSCNN else ()
    sides = _record(FaceSides, preprocessing["face_sides"]) if "face_sides" in preprocessing else None
    crop, face_settings = _read_crop(preprocessing, description["architecture"].get("input_size"))
    model = Model(architecture, {}, pixel_mean, sides, crop, face_settings, **stored)
    _ = model.fewest_frames  # It reads the provenance's counts.
    return model


def _read_crop(preprocessing: dict[str, Any], size: int | None) -> tuple[str, FaceSettings]:
    crop = _checked(preprocessing, {"crop": str})["crop"]
    if crop == "simulated_demo":  # Release 0.1's demo drew its crops, with about this view.
        return EYE_CROP, FaceSettings(size, eye_distance=25.0, resampling="area")
    if crop not in OWN_CROPS:
        return crop, FaceSettings(size)
    settings = _record(FaceSettings, preprocessing["faces"])
    if settings.crop != crop or settings.detector not in DETECTORS or settings.resampling not in RESAMPLINGS:
        raise ValueError("its crop, detector or resampling is unknown")
    return crop, settings


def _record(kind: Any, stored: dict[str, Any]) -> Any:
    """A dataclass or a named tuple. No field takes its default, which might crop faces otherwise."""
    hints = {name: hint for name, hint in get_type_hints(kind).items() if get_origin(hint) is not ClassVar}
    return kind(**stored | _checked(stored, hints))


def _checked(stored: dict[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    values = {
        name: tuple(stored[name]) if get_origin(kinds[name]) is tuple else stored[name] for name in kinds
    }
    for name, value in values.items():
        if kinds[name] is float:
            is_right = isinstance(value, int | float) and math.isfinite(value)
        elif get_origin(kinds[name]) is tuple:
            is_right = all(isinstance(item, int) for item in value)
        else:
            is_right = isinstance(value, kinds[name])
        if not is_right:
            raise TypeError(f"{name} is {value!r}")
    return values
