"""Fills the face cache, in parallel. A bad file is set aside with its reason, and the rest go on."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from liveness_jax.data.cache import CachedFaces, Entry, FaceCache
from liveness_jax.data.dataset import NO_FACE, UNREADABLE, Dataset, Failure, Split
from liveness_jax.data.index import Index, Sample
from liveness_jax.errors import LivenessError
from liveness_jax.faces.boxes import Detector, Face
from liveness_jax.faces.extraction import (
    Crops,
    extract_faces,
    is_upside_down,
    open_detector,
    sight,
    turned_over,
)
from liveness_jax.faces.images import read_image
from liveness_jax.faces.media import read_frames
from liveness_jax.faces.settings import EYE_CROP, FaceSettings
from liveness_jax.threads import map_in_order, threads_for_each

_FRAMES_TO_FIND_UP = 5

Result = TypeVar("Result")


def read_digests(samples: Sequence[Sample], cache: FaceCache) -> tuple[dict[Path, str], dict[Path, str]]:
    """The digests of the files that can be read, and why the others cannot."""
    return _for_each(samples, lambda sample: cache.digest(sample.path), "Checking files")


def prepare_faces(
    index: Index, settings: FaceSettings, cache: FaceCache, weights_folder: str = ""
) -> Dataset:
    if index.crop != EYE_CROP and not settings.size:
        raise LivenessError(
            f"{index.title} comes cropped and resized, but patches are cut from colour frames at their own "
            "resolution. Use the raw release."
        )
    files = [file for sample in index.samples for file in sample.files]
    digests, unreadable = read_digests(files, cache)

    def recipe(sample: Sample) -> list[object]:
        return [index.crop, *dataclasses.astuple(settings), sample.eyes, sample.may_be_upside_down]

    def find(sample: Sample) -> Entry | None:
        return cache.find(digests[sample.path], recipe(sample))

    entries = {s.path: entry for s in files if s.path in digests and (entry := find(s))}
    if missing := [s for s in files if s.path in digests and s.path not in entries]:
        detector = None
        if index.crop == EYE_CROP:
            detector = open_detector(settings.detector, weights_folder, threads_for_each(len(missing)))

        def extract(sample: Sample) -> Entry:
            # A copy of this file, or another run, may have made the entry in the meantime.
            if entry := find(sample):
                return entry
            if detector:
                crops = _extract(sample, detector, settings, cache)
            else:
                crops = _read_ready_crop(sample.path, settings.size, index.channels)
            return cache.store(digests[sample.path], recipe(sample), crops)

        extracted, damaged = _for_each(missing, extract, "Extracting faces")
        entries, unreadable = entries | extracted, unreadable | damaged

    splits = {name: _split(s, entries, unreadable, index.channels) for name, s in index.splits.items()}
    return Dataset(index, settings, splits)


def _for_each(
    samples: Sequence[Sample], work: Callable[[Sample], Result], title: str
) -> tuple[dict[Path, Result], dict[Path, str]]:
    results, failures = {}, {}

    def attempt(sample: Sample) -> None:
        try:
            results[sample.path] = work(sample)
        except LivenessError as error:
            failures[sample.path] = str(error)

    list(tqdm(map_in_order(attempt, samples), title, len(samples), unit="file", delay=1))
    return results, failures


def _extract(sample: Sample, detector: Detector, settings: FaceSettings, cache: FaceCache) -> Crops:
    frames = read_frames(sample.path)
    if sample.eyes:
        image = next(frames)
        whole = Face(np.array([0, 0, image.shape[1], image.shape[0]]), np.reshape(sample.eyes, (2, 2)), 1)
        crops = Crops(frames_read=1)
        crops.add(0, sight(image, whole, (), settings))
        return crops
    if sample.may_be_upside_down:
        # Judged by the picture, so that a clip is turned once whether or not it has a rotation tag.
        first = list(itertools.islice(frames, _FRAMES_TO_FIND_UP))
        frames = itertools.chain(first, frames)
        if is_upside_down(first, detector, settings.min_size):
            frames = map(turned_over, frames)
    return extract_faces(frames, detector, settings, lambda: Crops(cache.open_scratch()))


def _read_ready_crop(path: Path, size: int | None, channels: int) -> Crops:
    crop = read_image(path, channels)
    height, width, _ = crop.shape
    if (height, width) != (size, size):
        raise LivenessError(f"{path}: {width} × {height} pixels, but data.face_size is {size}.")
    crops = Crops(frames_read=1)
    crops.add_crop(0, crop)
    return crops


def _split(
    samples: Sequence[Sample],
    entries: dict[Path, Entry],
    unreadable: dict[Path, str],
    channels: int,
) -> Split:
    usable, failed = [], {}
    for sample in samples:
        paths = [file.path for file in sample.files]
        if causes := [unreadable[path] for path in paths if path in unreadable]:
            failed[sample] = Failure(UNREADABLE, " ".join(causes))
        elif not any(entries[path].count for path in paths):
            frames_read = sum(entries[path].frames_read for path in paths)
            last = f" to {paths[-1].name}" if len(paths) > 1 else ""
            failed[sample] = Failure(NO_FACE, f"{sample.path}{last}", frames_read)
        else:
            usable.append(sample)
    presentations = [[entries[file.path] for file in sample.files] for sample in usable]
    return Split(usable, CachedFaces(presentations, channels), failed)
