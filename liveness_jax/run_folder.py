"""The folder of one run: where its files lie, and the guard against overwriting another run."""

import contextlib
import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from liveness_jax import __version__
from liveness_jax.errors import LivenessError
from liveness_jax.files import UNFINISHED_SUFFIX, read_versioned_json, to_json, write_json

FORMAT_VERSION = 1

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
_RECORDED_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "clu", "numpy")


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


def new_record(
    name: str, config: Mapping[str, Any], overrides: Mapping[str, Any], data: Mapping[str, Any]
) -> dict[str, Any]:
    """The content of `config.json`."""
    versions = {"liveness-jax": __version__, "python": platform.python_version()}
    versions |= {package: metadata.version(package) for package in _RECORDED_PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "name": name,
        "config": config,
        "overrides": overrides,
        "data": data,
        "versions": versions,
    }


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record(self) -> Path:
        return self.path / "config.json"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def checkpoints(self, stage: str) -> Path:
        return self.path / "checkpoints" / stage

    def scores(self, split: str) -> Path:
        return self.path / "scores" / f"{split}.csv"

    @property
    def scores_before(self) -> Path:
        """The test set's, by the model that this run fine-tunes."""
        return self.path / "scores" / "before" / "test.csv"

    def frame_scores(self, split: str) -> Path:
        return self.path / "scores" / f"{split}_frames.csv"

    def stress_scores(self, condition: str) -> Path:
        return self.path / "scores" / "stress" / f"{condition}.csv"

    def patch_scores(self, patch: int) -> Path:
        """Of the test set. Patches count from 1, as in the paper."""
        return self.path / "scores" / "patchnets" / f"test-p{patch}.csv"

    def read_record(self) -> dict[str, Any]:
        return read_versioned_json(self.record, FORMAT_VERSION)

    @contextlib.contextmanager
    def claim(self, record: Mapping[str, Any]) -> Iterator[None]:
        """Holds the folder for the run that `record` describes, if it is new or that same run."""
        self._refuse_other_content(record)  # Before the lock, so that a refusal writes nothing.
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise self._refusal("is in use by a run that is still going") from None
        with lock:
            self._refuse_other_content(record)
            if not self.record.exists():
                write_json(self.record, record)
            yield

    def _refuse_other_content(self, record: Mapping[str, Any]) -> None:
        if self.record.exists():
            stored = self.read_record()
            if stored.get("model") != record.get("model"):  # Only a test of another run's model has one.
                raise self._refusal("holds another model's results")
            if changes := changed_fields(stored["config"], record["config"]):
                listed = "; ".join(f"{name} was {old}, now {new}" for name, (old, new) in changes.items())
                raise self._refusal(f"holds a run with a different config ({listed})")
            if stored.get("pretrained") != record.get("pretrained"):
                raise self._refusal("holds a run that started from other pretrained weights or another model")
            if stored["data"]["fingerprint"] != record["data"]["fingerprint"]:
                raise self._refusal("holds a run on different data (its files or lists have changed)")
        elif self.path.is_file():
            raise self._refusal("is a file")
        elif any(not _is_leftover(path) for path in self.path.glob("*")):
            raise self._refusal("holds other files, and no run")

    def _refusal(self, cause: str) -> LivenessError:
        return LivenessError(f"{self.path} {cause}. Nothing was changed. Choose another --workdir.")


def _is_leftover(path: Path) -> bool:
    return path.name.startswith(".") or path.suffix == UNFINISHED_SUFFIX
