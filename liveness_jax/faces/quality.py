"""When a face is not fit to be judged. Prediction turns it away, and a run's report counts it."""

import collections
import math
from collections.abc import Iterable, Mapping

import cv2

from liveness_jax.faces.boxes import Face
from liveness_jax.faces.images import Image

TOO_SMALL, TOO_DARK = "face too small", "too dark"
SECOND_FACE, GREY = "a second face of similar size", "a grey image for a colour model"
TOO_FEW_FRAMES = "too few usable frames"

DARKEST = 20  # The crop's mean grey level, of 255.
SECOND_FACE_SIZE = 0.6  # Of the judged face's.
# Lossy video leaves a grey picture's channels about a level apart.
_LEAST_COLOUR = 1.5
FEWEST_FRAMES, _SMALLEST_SHARE = 3, 0.25
_SAMPLED_SIDE = 32


def find_flaw(face: Face, crop: Image, others: Iterable[Face], min_size: float) -> str:
    """Empty if the face has none."""
    if face.size < min_size:
        return TOO_SMALL
    sample = cv2.resize(crop, (_SAMPLED_SIDE, _SAMPLED_SIDE), interpolation=cv2.INTER_NEAREST)
    if brightness(sample) < DARKEST:
        return TOO_DARK
    if any(other.size >= SECOND_FACE_SIZE * face.size for other in others):
        return SECOND_FACE
    red, green, blue = cv2.split(sample)
    colour = cv2.mean(cv2.max(cv2.absdiff(red, green), cv2.absdiff(green, blue)))[0]
    return GREY if colour < _LEAST_COLOUR else ""


def brightness(image: Image) -> float:
    return cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]


def find_refusal(faces: int, flaws: Mapping[str, int], frames_read: int, fewest_frames: int) -> str:
    """Why a presentation with that many `faces` gets no decision, or nothing.

    `flaws` counts the faces with each flaw, and `fewest_frames` is what the model needs.
    """
    usable = faces - sum(flaws.values())
    if usable <= faces / 2:  # Every face counts in the score, so the usable ones must outvote the rest.
        return collections.Counter(flaws).most_common(1)[0][0]
    return TOO_FEW_FRAMES if usable < frames_needed(frames_read, fewest_frames) else ""


def frames_needed(frames_read: int, fewest_frames: int) -> int:
    """A few finds in a long video are as likely to be the detector's mistakes."""
    for_video = max(FEWEST_FRAMES, math.ceil(_SMALLEST_SHARE * frames_read))
    return max(fewest_frames, for_video if frames_read > 1 else 1)
