"""Decoding and encoding still images. In memory they are grey or RGB bytes, channels last."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from liveness_jax.errors import LivenessError

Image = UInt8[np.ndarray, "height width channels"]


def read_image(path: Path, channels: int) -> Image:
    try:
        encoded = np.fromfile(path, np.uint8)
    except OSError as error:
        raise LivenessError(f"{path}: {error.strerror}.") from error
    try:
        pixels = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR_RGB)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise LivenessError(f"{path}: damaged, empty or not an image.")
    return np.atleast_3d(pixels)


def encode_png(image: Image) -> bytes:
    return cv2.imencode(".png", image[..., ::-1])[1].tobytes()
