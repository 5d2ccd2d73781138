"""Decisions on images and videos, from a model folder."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from liveness_jax.errors import LivenessError
from liveness_jax.faces.extraction import extract_faces, sight
from liveness_jax.faces.images import Image
from liveness_jax.faces.limits import DEFAULT_LIMITS, Limits
from liveness_jax.faces.media import Source, name_of, read_frames
from liveness_jax.faces.ready_crops import WrongCropError
from liveness_jax.faces.tracking import search
from liveness_jax.inference.evidence import Evidence
from liveness_jax.inference.judge import Judge, Tally
from liveness_jax.inference.model_folder import DESCRIPTION, WEIGHTS, find_model, load_model, read_model
from liveness_jax.inference.prediction import Prediction
from liveness_jax.inference.stream import RECENT_FRAMES, Stream
from liveness_jax.threads import read_ahead, threads_for_each

Input = str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray


class Predictor:
    """Holds one model, and may be shared between threads. Bad input gives the decision `error`."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    @classmethod
    def load(cls, folder: str | os.PathLike[str], threads: int | None = None) -> "Predictor":
        """`folder` is a model folder or its run. `threads` is how many work on one input."""
        path = find_model(Path(folder).expanduser())
        model = read_model(path)
        try:
            judge = Judge(model, threads or threads_for_each(1))
            side = model.face_settings.size or 1
            judge.scorer.score([[np.zeros((side, side, 3), np.uint8)]])
        except LivenessError:
            raise
        except Exception as error:  # NumPy and the runtime raise many kinds.
            load_model(path)  # Slow, but it names the weights that are wrong.
            raise LivenessError(f"{path / WEIGHTS} does not fit its {DESCRIPTION} ({error}).") from error
        return cls(judge)

    @property
    def threshold(self) -> float:
        return self.judge.model.threshold

    def predict(self, source: Input) -> Prediction:
        """An image or a video, as a path or its bytes, or an image as an RGB array."""
        name, readable = _named(source)
        try:
            return self.examine(readable, name)[0]
        except LivenessError as error:
            return self.judge.error(name, str(error))

    def predict_burst(self, stills: Iterable[Input]) -> Prediction:
        """One decision on stills of one person, in order. Unlike in a video, each is searched afresh."""
        named = map(_named, stills)
        if not (first := next(named, None)):
            raise ValueError("A burst needs at least one still.")
        name, judge = first[0], self.judge
        evidence = Evidence(judge.scorer)
        try:
            for own_name, source in itertools.chain([first], named):
                for image in read_frames(source, own_name):
                    if faces := search(judge.detector, image, judge.settings.min_size):
                        evidence.add(evidence.frames_read, sight(image, faces[0], faces, judge.settings))
                    evidence.frames_read += 1
            return self._decide(name, evidence, image)
        except LivenessError as error:
            return judge.error(name, str(error))

    def stream(self, recent_frames: int = RECENT_FRAMES, name: str = "<stream>") -> Stream:
        """For one camera. Its decision is over the last `recent_frames`."""
        return Stream(self.judge, recent_frames, name)

    def examine(
        self, source: Source, name: str, limits: Limits = DEFAULT_LIMITS
    ) -> tuple[Prediction, Evidence]:
        """The prediction and what it rests on. Unlike `predict`, it raises on bad input."""
        judge, frames = self.judge, read_frames(source, name, limits)
        opening = list(itertools.islice(frames, 2))
        is_worth_a_thread = len(opening) > 1 and judge.threads > 1
        every_frame = itertools.chain(opening, read_ahead(frames) if is_worth_a_thread else frames)
        try:
            evidence = extract_faces(
                every_frame, judge.detector, judge.settings, lambda: Evidence(judge.scorer)
            )
        except WrongCropError as error:
            raise LivenessError(f"{name}: {error}") from error
        return self._decide(name, evidence, opening[0]), evidence

    def _decide(self, name: str, evidence: Evidence, image: Image) -> Prediction:
        if not evidence.faces:
            return self.judge.explain_absence(name, image)
        tally = Tally(evidence.score(), len(evidence.faces), evidence.flaws, evidence.frames_read)
        return self.judge.decide(name, tally, evidence.middle_face, image)


def _named(given: Input) -> tuple[str, Source]:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given), Path(given)
    if not isinstance(given, bytes | bytearray | memoryview | np.ndarray):
        raise TypeError(f"Give a path, bytes or an RGB array, not {type(given).__name__}.")
    source = given if isinstance(given, np.ndarray) else bytes(given)
    return name_of(source), source
