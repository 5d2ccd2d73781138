"""The crops of a face: its box as it is, or scaled and shifted by its eyes, with no rotation."""

import math

import cv2
import numpy as np

from liveness_jax.faces.boxes import Face
from liveness_jax.faces.images import Image
from liveness_jax.faces.settings import PAPER_CROP_SIZE, FaceSettings

# In eye distances. The chin is about 1.8 below the eyes, and the forehead's top 0.9 above them.
CENTRE_BELOW_EYES = 0.45


def crop_place(face: Face, settings: FaceSettings) -> tuple[int, int, int]:
    """The left, top and side of the square in the frame."""
    if not settings.size:
        side = max(1, round(face.size * (1 + 2 * settings.margin)))
        left, top = np.round(face.centre - side / 2).astype(int).tolist()
        return left, top, side
    (x1, y1), (x2, y2) = face.landmarks[:2].tolist()
    distance = math.hypot(x2 - x1, y2 - y1)
    side = max(1, round(distance * PAPER_CROP_SIZE / settings.eye_distance * (1 + 2 * settings.margin)))
    return (
        round((x1 + x2 - side + 1) / 2),
        round((y1 + y2 - side + 1) / 2 + CENTRE_BELOW_EYES * distance),
        side,
    )


def crop_face(image: Image, face: Face, settings: FaceSettings) -> Image:
    square = window(image, *crop_place(face, settings))
    if not settings.size:
        return square
    if settings.resampling == "nearest":
        interpolation = cv2.INTER_NEAREST_EXACT
    else:
        interpolation = cv2.INTER_AREA if len(square) > settings.size else cv2.INTER_LINEAR
    return cv2.resize(square, (settings.size,) * 2, interpolation=interpolation)


def face_part(crop: Image, settings: FaceSettings) -> Image:
    """The middle of a wide crop, so that a bright or dark room is not taken for the face."""
    zoom = settings.eye_distance / FaceSettings.eye_distance if settings.size else 1
    border = int(len(crop) * max(0, 1 - zoom / (1 + 2 * settings.margin)) / 2)
    return crop[border : len(crop) - border, border : len(crop) - border]


def window(image: Image, left: int, top: int, side: int) -> Image:
    """A square of the image. Past its edge the last pixels repeat: a black bar would be a false cue."""
    height, width, _ = image.shape
    if 0 <= left <= width - side and 0 <= top <= height - side:
        return image[top : top + side, left : left + side]
    # A square that lies wholly outside repeats the nearest pixels too.
    left, top = min(max(left, 1 - side), width - 1), min(max(top, 1 - side), height - 1)
    inside = image[max(top, 0) : top + side, max(left, 0) : left + side]
    overhangs = -top, top + side - height, -left, left + side - width
    above, below, before, after = (max(overhang, 0) for overhang in overhangs)
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
