"""The rules that turn faces and scores into a decision, for files and streams alike."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from liveness_jax.faces import quality
from liveness_jax.faces.boxes import Detector, Face
from liveness_jax.faces.extraction import open_detector
from liveness_jax.faces.images import Image
from liveness_jax.faces.ready_crops import ReadyCrops
from liveness_jax.faces.settings import FaceSettings
from liveness_jax.faces.tracking import smallest_sought
from liveness_jax.inference.model import OWN_CROPS, Model
from liveness_jax.inference.prediction import ATTACK, ERROR, LIVE, NO_FACE, UNUSABLE, Decision, Prediction
from liveness_jax.inference.scorer import Scorer
from liveness_jax.models.architecture import LSCNN

# For a second look at a frame with no face, which can only ever explain it.
_DIM, _WELL_LIT = 60, 110
_SMALLEST_FACE, _SURE = 20, 0.9


class Tally(NamedTuple):
    """Of one person, over some frames."""

    score: float
    faces: int
    flaws: Mapping[str, int]
    frames_read: int


class Judge:
    """A model with its detector, ready to run. It may be shared between threads."""

    def __init__(self, model: Model, threads: int) -> None:
        # lsCNN and the detector are too small to gain from threads, and on a busy machine they lose.
        self.scorer, self.threads = Scorer(model, 1 if model.family == LSCNN else threads), threads
        self.model = dataclasses.replace(model, weights={})  # The scorer has its own copy.
        self.settings = model.face_settings
        self.detector: Detector = open_detector(self.settings.detector)
        if model.crop not in OWN_CROPS:
            self.detector = ReadyCrops(self.detector, model.crop, self.settings.size)
            self.settings = FaceSettings(size=None, min_size=0)

    def decide(self, name: str, tally: Tally, face: Face, image: Image) -> Prediction:
        if math.isnan(tally.score):
            return self.error(name, f"{name}: the model gave no finite score.")
        flaws = {flaw: count for flaw, count in tally.flaws.items() if self.minds(flaw)}
        reason = quality.find_refusal(tally.faces, flaws, tally.frames_read, self.model.fewest_frames)
        if reason == quality.TOO_FEW_FRAMES:
            needed = quality.frames_needed(tally.frames_read, self.model.fewest_frames)
            reason += (
                f" ({tally.faces - sum(flaws.values())} of {tally.frames_read}, and {needed} are needed)"
            )
        if reason:
            return self.turn_away(name, reason, face, image, tally.score)
        decision: Decision = LIVE if tally.score >= self.model.threshold else ATTACK
        return Prediction(name, decision, tally.score, self.model.threshold, _box(face, image), None)

    def minds(self, flaw: str) -> bool:
        return bool(flaw) and not (flaw == quality.GREY and self.model.is_grey)

    def turn_away(
        self, name: str, reason: str, face: Face, image: Image, score: float | None = None
    ) -> Prediction:
        return Prediction(name, UNUSABLE, score, self.model.threshold, _box(face, image), reason)

    def error(self, name: str, reason: str) -> Prediction:
        return Prediction(name, ERROR, None, self.model.threshold, None, reason)

    def explain_absence(self, name: str, image: Image) -> Prediction:
        """Looks again, in more light and for smaller faces, so that the user learns what to change."""
        level = quality.brightness(image)
        lit = cv2.convertScaleAbs(image, alpha=_WELL_LIT / max(level, 1)) if level < _DIM else image
        smallest = max(_SMALLEST_FACE, smallest_sought(image))
        if level < _DIM or smallest < self.settings.min_size:
            faces = [face for face in self.detector.detect(lit, smallest) if face.confidence > _SURE]
            if face := max(faces, key=lambda face: face.prominence, default=None):
                if face.size < self.settings.min_size:
                    return self.turn_away(name, quality.TOO_SMALL, face, image)
                if level < _DIM:
                    return self.turn_away(name, quality.TOO_DARK, face, image)
        return Prediction(name, NO_FACE, None, self.model.threshold, None, "no face was found")


def _box(face: Face, image: Image) -> list[int]:
    height, width, _ = image.shape
    left, top, right, bottom = np.clip(face.box.round(), 0, (width, height) * 2).astype(int).tolist()
    return [left, top, right - left, bottom - top]
