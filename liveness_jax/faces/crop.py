"""The crops of a face: its box as it is, or scaled and shifted by its eyes, with no rotation."""

import dataclasses
import io
import math
from typing import IO

import cv2
import numpy as np

from liveness_jax.faces.boxes import Face
from liveness_jax.faces.images import Image
from liveness_jax.faces.settings import PAPER_CROP_SIZE, FaceSettings

# In eye distances. The chin is about 1.8 below the eyes, and the forehead's top 0.9 above them.
_CENTRE_BELOW_EYES = 0.45


@dataclasses.dataclass
class Crops:
    """Of one person. Their bytes lie end to end in a file, since a long video's would fill the memory."""

    pixels: IO[bytes]
    frames: list[int] = dataclasses.field(default_factory=list)
    sides: list[int] = dataclasses.field(default_factory=list)
    channel_sums: list[float] = dataclasses.field(default_factory=lambda: [0, 0, 0])
    frames_read: int = 0

    def add(self, frame: int, crop: Image) -> None:
        self.pixels.write(crop.tobytes())
        self.frames.append(frame)
        self.sides.append(len(crop))
        self.channel_sums = [a + b for a, b in zip(self.channel_sums, cv2.sumElems(crop), strict=False)]

    @classmethod
    def of_still(cls, crop: Image) -> "Crops":
        crops = cls(io.BytesIO(), frames_read=1)
        crops.add(0, crop)
        return crops


def crop_face(image: Image, face: Face, settings: FaceSettings) -> Image:
    if not settings.size:
        side = max(1, round(face.size * (1 + 2 * settings.margin)))
        left, top = np.round(face.centre - side / 2).astype(int).tolist()
        return window(image, left, top, side)
    (x1, y1), (x2, y2) = face.landmarks[:2].tolist()
    distance = math.hypot(x2 - x1, y2 - y1)
    side = max(1, round(distance * PAPER_CROP_SIZE / settings.eye_distance * (1 + 2 * settings.margin)))
    left = round((x1 + x2 - side + 1) / 2)
    top = round((y1 + y2 - side + 1) / 2 + _CENTRE_BELOW_EYES * distance)
    if settings.resampling == "nearest":
        interpolation = cv2.INTER_NEAREST_EXACT
    else:
        interpolation = cv2.INTER_AREA if side > settings.size else cv2.INTER_LINEAR
    return cv2.resize(window(image, left, top, side), (settings.size,) * 2, interpolation=interpolation)


def window(image: Image, left: int, top: int, side: int) -> Image:
    """A square of the image. Past its edge the last pixels repeat: a black bar would be a false cue."""
    height, width, _ = image.shape
    if 0 <= left <= width - side and 0 <= top <= height - side:
        return image[top : top + side, left : left + side]
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    return cv2.warpAffine(
        image, shift, (side, side), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
