"""A steady decision on a camera's frames, one at a time."""

import collections
import io
import time

import numpy as np

from liveness_jax.errors import LivenessError
from liveness_jax.faces.boxes import Face
from liveness_jax.faces.extraction import sight
from liveness_jax.faces.images import Image, decode_image, image_from_array
from liveness_jax.faces.limits import DEFAULT_LIMITS, Limits
from liveness_jax.faces.quality import FEWEST_FRAMES, TOO_FEW_FRAMES
from liveness_jax.faces.tracking import Track, Tracker
from liveness_jax.inference.judge import Judge, Tally
from liveness_jax.inference.prediction import Prediction

RECENT_FRAMES = 15
# After a longer gap, whoever is there must earn a decision afresh.
MISSED_FRAMES, PAUSE_SECONDS = 2, 2.0


class Stream:
    """A frame with no usable face is never live, whatever came before it. For one thread at a time."""

    def __init__(self, judge: Judge, recent_frames: int, name: str) -> None:
        if recent_frames < 1:
            raise ValueError("recent_frames must be at least 1.")
        self._judge, self._name = judge, name
        self._window: collections.deque[Image] = collections.deque(maxlen=judge.scorer.feed.frames)
        self._scores: collections.deque[float] = collections.deque(maxlen=recent_frames)
        self._usable = self._unusable_run = 0
        self._last_update = time.monotonic()
        self.face: Face | None = None  # The one followed, if it is in the latest frame.
        self.reset()

    def reset(self) -> None:
        """Forgets all frames so far, as for the next person."""
        self._tracker = Tracker(self._judge.detector, self._judge.settings.min_size, MISSED_FRAMES)
        self._start_over(None)

    def update(self, frame: np.ndarray | bytes, limits: Limits = DEFAULT_LIMITS) -> Prediction:
        """Takes the next frame, as an RGB array or an encoded image."""
        if time.monotonic() - self._last_update > PAUSE_SECONDS:
            self.reset()
        self.face = None
        try:
            if isinstance(frame, np.ndarray):
                return self._update(image_from_array(frame, self._name, limits))
            return self._update(decode_image(io.BytesIO(frame), self._name, limits))
        except LivenessError as error:
            self.reset()
            return self._judge.error(self._name, str(error))
        finally:
            self._last_update = time.monotonic()

    def _update(self, image: Image) -> Prediction:
        judge, tracks = self._judge, self._tracker.update(image)
        if not tracks:
            return judge.explain_absence(self._name, image)
        if tracks[0] is not self._person:
            self._start_over(tracks[0])
        _, face, crop, flaw = sight(image, tracks[0].face, (track.face for track in tracks), judge.settings)
        self.face = face
        if judge.minds(flaw):
            self._unusable_run += 1
            if self._unusable_run > MISSED_FRAMES:
                self._start_over(tracks[0])
            return judge.turn_away(self._name, flaw, face, image)

        self._unusable_run, self._usable = 0, self._usable + 1
        self._window.append(crop.copy())  # The caller may reuse its frame's memory.
        if len(self._window) >= judge.model.fewest_frames:
            self._scores.append(judge.scorer.score([self._window]).item())
        if not self._scores or self._usable < FEWEST_FRAMES:
            return judge.turn_away(self._name, TOO_FEW_FRAMES, face, image)
        tally = Tally(judge.scorer.pool(list(self._scores)), self._usable, {}, self._usable)
        return judge.decide(self._name, tally, face, image)

    def _start_over(self, person: Track | None) -> None:
        self._person, self._usable, self._unusable_run = person, 0, 0
        self._window.clear()
        self._scores.clear()
