"""How each family takes faces in, and how its scores make a presentation's."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from jaxtyping import Float64, Int

from liveness_jax.evaluation.voting import majority_vote, mean_probability
from liveness_jax.faces.images import Image
from liveness_jax.faces.patches import cut_patches, fixed_places
from liveness_jax.models.architecture import AnyArchitecture, SequenceArchitecture
from liveness_jax.models.inputs import Clips, Inputs

Faces = Sequence[Sequence[Image]]  # Of each window.
Places = Float64[np.ndarray, "windows patches 2"]
_TOLERATED_EXCESS = 1.5


class FaceSides(NamedTuple):
    """Of the faces that a patch model was trained on, in pixels."""

    median: int
    largest: int

    def fit(self, face: Image) -> Image:
        """Shrinks a face that is far larger than any of them: its patches would show only pores."""
        if len(face) <= _TOLERATED_EXCESS * self.largest:
            return face
        return cv2.resize(face, (self.median, self.median), interpolation=cv2.INTER_AREA)


class Feed(Protocol):
    @property
    def frames(self) -> int:
        """The most faces in a window."""

    @property
    def windows_per_pass(self) -> int:
        """The most that one device should score together."""

    @property
    def patches(self) -> int:
        """How many are cut from each face."""

    def inputs(self, windows: Faces, longest: int, places: Places | None = None) -> Inputs:
        """Padded to `longest` faces each. Training gives random `places`."""

    def pool(
        self, scores: Float64[np.ndarray, "*nets faces"], counts: Int[np.ndarray, "presentations"]
    ) -> Float64[np.ndarray, "*nets presentations"]: ...


class FaceFeed:
    frames, patches, windows_per_pass = 1, 0, sys.maxsize
    pool = staticmethod(majority_vote)

    def inputs(self, windows: Faces, longest: int, places: Places | None = None) -> Inputs:
        return np.stack([face for (face,) in windows])


@dataclasses.dataclass(frozen=True)
class PatchFeed:
    architecture: SequenceArchitecture
    face_sides: FaceSides | None = None
    pool = staticmethod(mean_probability)

    @property
    def frames(self) -> int:
        return self.architecture.frames

    @property
    def patches(self) -> int:
        return self.architecture.patches

    @property
    def windows_per_pass(self) -> int:
        return self.architecture.clips_per_pass

    def inputs(self, windows: Faces, longest: int, places: Places | None = None) -> Inputs:
        count, size = self.patches, self.architecture.patch_size
        patches = np.zeros((len(windows), longest, count, size, size, 3), np.uint8)
        for row, faces in enumerate(windows):
            # The same places in all of a clip's frames, so that the LSTM sees each one change over time.
            own_places = fixed_places(count) if places is None else places[row]
            fitted = map(self.face_sides.fit, faces) if self.face_sides else faces
            patches[row, : len(faces)] = [cut_patches(face, own_places, size) for face in fitted]
        return Clips(patches, np.array([len(faces) for faces in windows], np.int32))


def feed_for(architecture: AnyArchitecture, face_sides: FaceSides | None = None) -> Feed:
    return (
        PatchFeed(architecture, face_sides) if isinstance(architecture, SequenceArchitecture) else FaceFeed()
    )
