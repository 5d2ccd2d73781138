"""Fills the face cache, in parallel. A bad file is set aside with its reason, and the rest go on."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from tqdm import tqdm

from liveness_jax.data.cache import CachedFaces, Entry, FaceCache
from liveness_jax.data.dataset import NO_FACE, UNREADABLE, Dataset, Failure, Split
from liveness_jax.data.index import Index, Sample
from liveness_jax.errors import LivenessError
from liveness_jax.faces.boxes import Detector, Face
from liveness_jax.faces.crop import Crops, crop_face
from liveness_jax.faces.extraction import extract_faces, is_upside_down, open_detector, turned_over
from liveness_jax.faces.images import read_image
from liveness_jax.faces.media import is_video, read_frames
from liveness_jax.faces.settings import EYE_CROP, FaceSettings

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
        particulars = [is_video(sample.path), sample.eyes, sample.may_be_upside_down]
        return [index.crop, *dataclasses.astuple(settings), *particulars]

    def find(sample: Sample) -> Entry | None:
        return cache.find(digests[sample.path], recipe(sample))

    entries = {s.path: entry for s in files if s.path in digests and (entry := find(s))}
    if missing := [s for s in files if s.path in digests and s.path not in entries]:
        detector = None
        if index.crop == EYE_CROP:
            detector = open_detector(
                settings.detector, weights_folder, max(1, joblib.cpu_count() // len(missing))
            )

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

    shape = (settings.size, index.channels)
    splits = {name: _split(samples, entries, unreadable, shape) for name, samples in index.splits.items()}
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

    # Threads: the decoder, OpenCV and the detector all release the GIL, and forking would break them.
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        try:
            list(tqdm(pool.map(attempt, samples), title, len(samples), unit="file", delay=1))
        finally:
            pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for every file.
    return results, failures


def _extract(sample: Sample, detector: Detector, settings: FaceSettings, cache: FaceCache) -> Crops:
    frames = read_frames(sample.path)
    if sample.eyes:
        image = next(frames)
        whole = Face(np.array([0, 0, image.shape[1], image.shape[0]]), np.reshape(sample.eyes, (2, 2)), 1)
        return Crops.of_still(crop_face(image, whole, settings))
    if sample.may_be_upside_down:
        # Judged by the picture, so that a clip is turned once whether or not it has a rotation tag.
        first = list(itertools.islice(frames, _FRAMES_TO_FIND_UP))
        frames = itertools.chain(first, frames)
        if is_upside_down(first, detector, settings.min_size):
            frames = map(turned_over, frames)
    return extract_faces(frames, detector, settings, cache.open_scratch)


def _read_ready_crop(path: Path, size: int | None, channels: int) -> Crops:
    crop = read_image(path, channels)
    height, width, _ = crop.shape
    if (height, width) != (size, size):
        raise LivenessError(f"{path}: {width} × {height} pixels, but data.face_size is {size}.")
    return Crops.of_still(crop)


def _split(
    samples: Sequence[Sample],
    entries: dict[Path, Entry],
    unreadable: dict[Path, str],
    shape: tuple[int | None, int],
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
    return Split(usable, CachedFaces(presentations, *shape), failed)
