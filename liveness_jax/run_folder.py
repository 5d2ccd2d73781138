"""The folder of one run: where its files lie, and the guard against overwriting another run."""

import contextlib
import dataclasses
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from liveness_jax import __version__
from liveness_jax.config_fields import changed_fields
from liveness_jax.errors import LivenessError
from liveness_jax.files import UNFINISHED_SUFFIX, read_versioned_json, write_json

FORMAT_VERSION = 1
_RECORDED_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "clu", "numpy")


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
