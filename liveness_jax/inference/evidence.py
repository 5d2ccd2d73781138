"""What is known of one person in one input."""

import collections

from liveness_jax.faces.boxes import Face
from liveness_jax.faces.extraction import Sighting
from liveness_jax.faces.images import Image
from liveness_jax.inference.scorer import Scorer


class Evidence:
    """Each window of crops is scored as it fills, so a long video needs neither memory nor a disk."""

    def __init__(self, scorer: Scorer) -> None:
        self.faces: dict[int, Face] = {}  # By frame.
        self.flaws: collections.Counter[str] = collections.Counter()
        self.frames_read = 0
        self._scorer = scorer
        self._window: list[Image] = []
        self._scores: list[float] = []

    def add(self, frame: int, sighting: Sighting) -> None:
        self.faces[frame] = sighting.face
        if sighting.flaw:
            self.flaws[sighting.flaw] += 1
        self._window.append(sighting.crop.copy())  # A view would keep its whole frame.
        if len(self._window) == self._scorer.feed.frames:
            self._score_window()

    def close(self) -> None:
        self._window.clear()

    @property
    def middle_face(self) -> Face:
        return list(self.faces.values())[len(self.faces) // 2]

    def score(self) -> float:
        if self._window:
            self._score_window()
        return self._scorer.pool(self._scores)

    def _score_window(self) -> None:
        self._scores += [self._scorer.score([self._window]).item()] * len(self._window)
        self._window.clear()
