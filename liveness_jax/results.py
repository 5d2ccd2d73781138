"""Scores a data set's splits into a run folder, for an experiment and for another run's model alike."""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float64

from liveness_jax.data.dataset import Dataset, Split
from liveness_jax.evaluation.scores import Scores, read_scores, write_frame_scores, write_scores
from liveness_jax.faces.images import encode_png
from liveness_jax.faces.media import is_video
from liveness_jax.run_folder import RunFolder
from liveness_jax.training.scoring import Scored


def write_split_scores(folder: RunFolder, dataset: Dataset, name: str, scored: Scored) -> Scores:
    split, scores = dataset.splits[name], presentation_scores(dataset, name, scored.presentations)
    write_scores(folder.scores(name), scores)
    if any(sample.stills or is_video(sample.path) for sample in split.samples):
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


def middle_face_png(split: Split) -> Callable[[int], bytes]:
    """For a row of the split's scores."""
    middles = split.faces.starts + split.faces.counts // 2
    return lambda row: encode_png(split.faces[middles[row]])


def _frames(split: Split, face_scores: Float64[np.ndarray, "faces"]) -> Iterator[tuple[int, int, float]]:
    for row, values in enumerate(np.split(face_scores, split.faces.starts[1:])):
        frames = zip(split.faces.frame_numbers(row), values.tolist(), strict=True)
        yield from ((row, frame, value) for frame, value in frames)
