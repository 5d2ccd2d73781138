"""A trained model on disk: safetensors weights, and JSON that says how to use them. Reading needs no JAX."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
import safetensors.numpy

from liveness_jax.data.feeds import FaceSides, Feed, feed_for
from liveness_jax.errors import LivenessError
from liveness_jax.faces.settings import BOX_CROP, EYE_CROP, FaceSettings
from liveness_jax.files import file_digest, read_text, read_versioned_json, write_atomically, write_json
from liveness_jax.models.architecture import (
    LSCNN,
    AnyArchitecture,
    SequenceArchitecture,
    TwoViewArchitecture,
)
from liveness_jax.models.inputs import PIXEL_SCALE
from liveness_jax.models.weight_files import read_weights, require_shapes
from liveness_jax.run_folder import RunFolder

if TYPE_CHECKING:
    from liveness_jax.models.lscnn import LsCNN
    from liveness_jax.models.two_view import TwoView
    from liveness_jax.models.vgg_lstm import VggLstm

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, SEEN_FILES = "model.json", "weights.safetensors", "seen_files.txt"
OWN_CROPS = (EYE_CROP, BOX_CROP)
_TUNED = "tuned"


@dataclasses.dataclass(frozen=True)
class Model:
    architecture: AnyArchitecture
    weights: dict[str, np.ndarray]  # By their paths in the Flax variables.
    pixel_mean: tuple[float, ...]  # Only lsCNN has one.
    face_sides: FaceSides | None  # Only a patch model has them.
    crop: str
    face_settings: FaceSettings
    threshold: float
    calibrated: bool
    simulated: bool
    provenance: dict[str, Any]

    @property
    def family(self) -> str:
        return self.architecture.family

    @property
    def is_grey(self) -> bool:
        return len(self.pixel_mean) == 1

    @property
    def feed(self) -> Feed:
        return feed_for(self.architecture, self.face_sides)

    @property
    def fewest_frames(self) -> int:
        """Half of the usual window. An LSTM's scores of less are milder, and its threshold misjudges them."""
        if not isinstance(self.architecture, SequenceArchitecture) or self.architecture.temporal != "lstm":
            return 1
        counts = self.provenance["data"]["counts"]["train"]
        usual = min(self.architecture.frames, counts["faces"] / (counts["live"] + counts["attack"]))
        return math.ceil(usual / 2)

    @property
    def caveats(self) -> list[str]:
        notes = [
            "The model was trained on SIMULATED data, and says nothing about real faces."
        ] * self.simulated
        return notes + ["The model's threshold is UNCALIBRATED."] * (not self.calibrated)

    @functools.cached_property
    def module(self) -> "LsCNN | VggLstm | TwoView":
        from liveness_jax.models.lscnn import LsCNN
        from liveness_jax.models.two_view import TwoView
        from liveness_jax.models.vgg_lstm import VggLstm

        if isinstance(self.architecture, SequenceArchitecture):
            return VggLstm(self.architecture)
        if isinstance(self.architecture, TwoViewArchitecture):
            return TwoView(self.architecture)
        return LsCNN(self.architecture, self.pixel_mean)

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        from flax import traverse_util

        return traverse_util.unflatten_dict(self.weights, sep="/")

    def describe(self) -> dict[str, Any]:
        """The content of `model.json`."""
        preprocessing: dict[str, Any] = {
            "crop": self.crop,
            "faces": dataclasses.asdict(self.face_settings) if self.crop in OWN_CROPS else None,
            "colour": "grey" if self.is_grey else "rgb",
        }
        if self.pixel_mean:
            preprocessing |= {"pixel_mean": self.pixel_mean, "pixel_scale": PIXEL_SCALE}
        if self.face_sides:
            preprocessing["face_sides"] = self.face_sides._asdict()
        return {
            "format_version": FORMAT_VERSION,
            "family": self.family,
            "simulated": self.simulated,
            "calibrated": self.calibrated,
            "threshold": self.threshold,
            "architecture": dataclasses.asdict(self.architecture),
            "preprocessing": preprocessing,
            "provenance": self.provenance,
        }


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
    write_json(folder / DESCRIPTION, model.describe())


def read_model(folder: Path) -> Model:
    """Without JAX, and so without `load_model`'s check of every weight's shape."""
    if not (folder / DESCRIPTION).is_file():
        cause = f"has no {DESCRIPTION}" if folder.is_dir() else "is not a folder"
        raise LivenessError(f"{folder} {cause}. Name a model folder, or the folder of a finished run.")
    description = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    try:
        sizes, preprocessing = description["architecture"], description["preprocessing"]
        stored = {name: description[name] for name in ("threshold", "calibrated", "simulated", "provenance")}
        if not math.isfinite(stored["threshold"]):
            raise TypeError("the threshold is not a finite number")
        architecture = _read_architecture(description["family"], sizes)
        pixel_mean = tuple(preprocessing["pixel_mean"]) if description["family"] == LSCNN else ()
        sides = FaceSides(**preprocessing["face_sides"]) if "face_sides" in preprocessing else None
        crop, face_settings = _read_crop(preprocessing, sizes.get("input_size"))
    except (KeyError, TypeError) as error:
        raise LivenessError(f"{folder / DESCRIPTION}: a field is missing or wrong ({error}).") from error
    weights = read_weights(folder / WEIGHTS)
    return Model(architecture, weights, pixel_mean, sides, crop, face_settings, **stored)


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


def _read_architecture(family: str, sizes: dict[str, Any]) -> AnyArchitecture:
    if family == LSCNN:
        sizes = sizes | {"widths": tuple(sizes["widths"])}
    return {kind.family: kind for kind in get_args(AnyArchitecture)}[family](**sizes)


def _read_crop(preprocessing: dict[str, Any], size: int | None) -> tuple[str, FaceSettings]:
    if preprocessing["crop"] == "simulated_demo":  # Release 0.1's demo drew its crops, with about this view.
        return EYE_CROP, FaceSettings(size, eye_distance=25.0, resampling="area")
    if preprocessing["crop"] in OWN_CROPS:
        return preprocessing["crop"], FaceSettings(**preprocessing["faces"])
    return preprocessing["crop"], FaceSettings(size)
