"""What every reader returns: labelled samples and their face crops."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, UInt8
from tabulate import tabulate

from liveness_jax.errors import LivenessError
from liveness_jax.faces.images import read_image


@dataclasses.dataclass(frozen=True)
class Sample:
    """One presentation to the camera."""

    name: str  # The whole path below the data set's folder: base names repeat.
    path: Path
    subject: str
    attack_type: str  # Empty for a live face.

    @property
    def is_live(self) -> bool:
        return not self.attack_type


@dataclasses.dataclass(frozen=True)
class Index:
    """A data set's samples, before any pixels are read."""

    title: str
    root: Path
    splits: Mapping[str, Sequence[Sample]]  # "train", "test" and perhaps "dev"
    channels: int
    crop: str  # How the faces were cropped; a model needs its inputs cropped alike.
    simulated: bool = False
    warnings: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Split:
    """`faces` line up with `samples`. `failed` samples have no face, and are never scored."""

    samples: Sequence[Sample]
    faces: UInt8[np.ndarray, "samples size size channels"]
    failed: Mapping[Sample, str]

    @property
    def is_live(self) -> Bool[np.ndarray, "samples"]:
        return np.array([sample.is_live for sample in self.samples], bool)

    def counts(self) -> dict[str, int]:
        live = int(self.is_live.sum())
        return {
            "subjects": len({sample.subject for sample in self.samples}),
            "live": live,
            "attack": len(self.samples) - live,
            "unreadable": len(self.failed),
        }


@dataclasses.dataclass(frozen=True)
class Dataset:
    index: Index
    splits: Mapping[str, Split]

    @property
    def unreadable(self) -> list[str]:
        return [reason for split in self.splits.values() for reason in split.failed.values()]

    def pixel_mean(self) -> tuple[float, ...]:
        """Of each channel, over the training faces alone."""
        return tuple(self.splits["train"].faces.mean((0, 1, 2), dtype=np.float64).tolist())

    def fingerprint(self) -> str:
        """Changes with any label, split or pixel, but not with where the data is kept."""
        digest = hashlib.sha256()
        for name, split in self.splits.items():
            for sample in (*split.samples, *split.failed):
                digest.update(f"{name}\0{sample.name}\0{sample.subject}\0{sample.attack_type}\n".encode())
            digest.update(split.faces.data)
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        return {
            "title": self.index.title,
            "simulated": self.index.simulated,
            "fingerprint": self.fingerprint(),
            "counts": {name: split.counts() for name, split in self.splits.items()},
            "warnings": list(self.index.warnings),
            "unreadable": self.unreadable,
        }

    def summary(self, most_files: int | None = 5) -> str:
        """For people. It names up to `most_files` unreadable files."""
        rows = [{"": name, **split.counts()} for name, split in self.splits.items()]
        lines = [f"{self.index.title}, in {self.index.root}", tabulate(rows, "keys"), *self.index.warnings]
        named = self.unreadable[:most_files]
        lines += [f"Unreadable: {reason}" for reason in named]
        if unnamed := len(self.unreadable) - len(named):
            lines.append(f"{unnamed:,} more are unreadable. The prepare command lists them all.")
        return "\n".join(lines)


def read_faces(index: Index, size: int) -> Dataset:
    """Reads every crop into memory. A bad file is set aside with its reason, and the rest go on."""
    splits = {name: _read_split(samples, size, index.channels) for name, samples in index.splits.items()}
    for name, split in splits.items():
        for label in ("live", "attack"):
            if not split.counts()[label]:
                causes = [why for sample, why in split.failed.items() if sample.is_live == (label == "live")]
                example = f" For example, {causes[0]}" if causes else ""
                raise LivenessError(f"{index.root}: the {name} set has no usable {label} image.{example}")
    return Dataset(index, splits)


def _read_split(samples: Sequence[Sample], size: int, channels: int) -> Split:
    faces = np.empty((len(samples), size, size, channels), np.uint8)
    usable: list[Sample] = []
    failed = {}
    for sample in samples:
        try:
            face = read_image(sample.path, channels)
        except LivenessError as error:
            failed[sample] = str(error)
            continue
        height, width, _ = face.shape
        if (height, width) == (size, size):
            faces[len(usable)] = face
            usable.append(sample)
        else:
            failed[sample] = f"{sample.path}: {width} × {height} pixels, but data.face_size is {size}."
    return Split(usable, faces[: len(usable)], failed)
