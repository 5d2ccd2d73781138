"""The paper's 19 versions of a face: itself, and three brightnesses each blurred or noised three ways."""

import itertools

import cv2
import numpy as np

from liveness_jax.faces.images import Image

BRIGHTNESS_CHANGES = (-50, 0, 50)
# On a scale of 0 to 1, as MATLAB's imnoise takes them.
NOISE_VARIANCES = (0.0005, 0.00075, 0.001)
# The paper's three 2 × 2 Gaussian blurs are all the same box blur, whatever their sigma.
_BLURS = (None,) * 3
_CHANGES = list(itertools.product(BRIGHTNESS_CHANGES, _BLURS + NOISE_VARIANCES))
VERSIONS = 1 + len(_CHANGES)
_NOISE_VALUES = 2**21


class Augmenter:
    def __init__(self, seed: int) -> None:
        # Each face takes a random stretch of this: drawing afresh would cost more than all other loading.
        unit = np.random.default_rng(seed).standard_normal(_NOISE_VALUES, np.float32)
        self._noise = {v: np.round(255 * v**0.5 * unit).astype(np.int8) for v in NOISE_VARIANCES}

    def __call__(self, face: Image, version: int, chance: float) -> Image:
        """`chance` is a random number from 0 to 1, which chooses the noise."""
        if version == 0:
            return face
        brightness, variance = _CHANGES[version - 1]
        lit = cv2.add(face, np.full(4, float(brightness)))
        changed: np.ndarray
        if variance is None:
            # As MATLAB's imfilter: with the neighbours to the right and below, and zeros past the edge.
            sums = cv2.boxFilter(lit, cv2.CV_16U, (2, 2), None, (0, 0), False, cv2.BORDER_CONSTANT)
            changed = ((sums + 2) // 4).astype(np.uint8)  # OpenCV's own mean rounds quarters up.
        else:
            values = self._noise[variance]
            if face.size >= len(values):  # Only a very large face at its own resolution.
                values = np.resize(values, face.size + len(values))
            start = int(chance * (len(values) - face.size))
            noise = values[start : start + face.size].reshape(lit.shape)
            changed = cv2.add(lit, noise, dtype=cv2.CV_8U)
        return changed.reshape(face.shape)
