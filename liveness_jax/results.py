"""Scores a data set's splits into a run folder, for an experiment and for another run's model alike."""

import collections
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float64

from liveness_jax.data.dataset import FAILURE_TITLES, Dataset, Split
from liveness_jax.evaluation.scores import Scores, read_scores, write_frame_scores, write_scores
from liveness_jax.faces.images import encode_image
from liveness_jax.faces.quality import find_refusal
from liveness_jax.inference.model_folder import OWN_CROPS, Model
from liveness_jax.run_folder import RunFolder
from liveness_jax.training.scoring import Scored


def write_split_scores(folder: RunFolder, dataset: Dataset, name: str, scored: Scored) -> Scores:
    split, scores = dataset.splits[name], presentation_scores(dataset, name, scored.presentations)
    write_scores(folder.scores(name), scores)
    if any(sample.stills for sample in split.samples) or any(e.frames_read > 1 for e in split.faces.entries):
        write_frame_scores(folder.frame_scores(name), scores, _frames(split, scored.faces))
    # Read back, so that the figures are exactly what anyone gets from the files.
    return read_scores(folder.scores(name))


def presentation_scores(dataset: Dataset, name: str, values: Float64[np.ndarray, "samples"]) -> Scores:
    """Samples that could not be read, or had no face, come last as non-responses."""
    split = dataset.splits[name]
    return Scores(
        values=np.concatenate([values, np.full(len(split.failed), np.nan)]),
        attack_types=[sample.attack_type for sample in split.listed],
        subjects=[sample.subject for sample in split.listed],
        names=[sample.name for sample in split.listed],
        simulated=dataset.index.simulated,
    )


def count_turned_away(dataset: Dataset, model: Model) -> dict[str, tuple[int, int]] | None:
    """The live and attack test presentations that prediction would give no decision, by reason."""
    if model.crop not in OWN_CROPS:  # No detector has looked at these.
        return None
    split = dataset.splits["test"]
    reasons = {sample: FAILURE_TITLES[failure.kind].lower() for sample, failure in split.failed.items()}
    for sample, entries, faces in zip(
        split.samples, split.faces.presentations, split.faces.counts, strict=True
    ):
        flaws = sum((collections.Counter(entry.flaws) for entry in entries), collections.Counter[str]())
        reasons[sample] = find_refusal(faces, flaws, sum(e.frames_read for e in entries), model.fewest_frames)
    counts = collections.Counter((reason, sample.is_live) for sample, reason in reasons.items() if reason)
    return {reason: (counts[reason, True], counts[reason, False]) for reason, _ in sorted(counts)}


def middle_face_png(split: Split) -> Callable[[int], bytes]:
    """For a row of the split's scores."""
    middles = split.faces.starts + split.faces.counts // 2
    return lambda row: encode_image(split.faces[middles[row]])


def _frames(split: Split, face_scores: Float64[np.ndarray, "faces"]) -> Iterator[tuple[int, int, float]]:
    for row, values in enumerate(np.split(face_scores, split.faces.starts[1:])):
        frames = zip(split.faces.frame_numbers(row), values.tolist(), strict=True)
        yield from ((row, frame, value) for frame, value in frames)
