"""Finds the test presentations that prediction would refuse although their score alone would not."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float64

from liveness_jax.data.cache import Entry
from liveness_jax.data.dataset import FAILURE_TITLES, Split
from liveness_jax.faces.media import VIDEO_SUFFIXES, Media
from liveness_jax.faces.repeats import MOVEMENT, SAME
from liveness_jax.inference.evidence import Evidence, Look, Verdict
from liveness_jax.inference.examination import examine
from liveness_jax.inference.loaded_model import LoadedModel
from liveness_jax.support.threads import map_in_order


def find_refusals(split: Split, face_scores: Float64[np.ndarray, "faces"], loaded: LoadedModel) -> list[str]:
    """Returns the cause for each of `split.listed`, or an empty string where the score alone decides."""
    scores = np.split(face_scores, split.faces.starts[1:])

    def verdict(row: int) -> Verdict:
        sample, entries = split.samples[row], split.faces.presentations[row]
        if any(entry.had_company for entry in entries):  # The cache holds only one person of each file.
            parts = [Media(file.path) for file in sample.files]
            return examine(loaded, parts, follows=len(parts) == 1).verdict
        evidence = Evidence(loaded.rules)
        for looks in _cached_frames(entries, iter(scores[row].tolist())):
            evidence.add(looks)
        return evidence.decide(0, is_video=sample.path.suffix.lower() in VIDEO_SUFFIXES)

    causes = [each.cause for each in map_in_order(verdict, range(len(split.samples)))]
    return causes + [FAILURE_TITLES[failure.kind].lower() for failure in split.failed.values()]


def _cached_frames(entries: Sequence[Entry], scores: Iterator[float]) -> Iterator[list[Look]]:
    """Yields the look in each frame of one presentation, or none where the frame has no face."""
    before, seen = 0, set[str]()
    for entry in entries:
        looks = {
            frame: Look(before + frame, 0, flaw, change, score=next(scores))
            for frame, flaw, change in entry.details()
        }
        if seen and looks:  # A clip's stills were cached one by one, so only a copy counts as a repeat.
            looks[0].change = SAME if entry.source_digest in seen else MOVEMENT
        yield from ([looks[frame]] if frame in looks else [] for frame in range(entry.frames_read))
        before, seen = before + entry.frames_read, seen | {entry.source_digest}
