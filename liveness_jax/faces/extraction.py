"""From frames to the crops of the person who is presented in them."""

import collections
import dataclasses
import io
from collections.abc import Callable, Iterable, Sequence
from typing import IO

import cv2

from liveness_jax.faces.boxes import Detector
from liveness_jax.faces.crop import Crops, crop_face
from liveness_jax.faces.haar import Haar
from liveness_jax.faces.images import Image
from liveness_jax.faces.mtcnn import Mtcnn
from liveness_jax.faces.mtcnn_networks import load_networks
from liveness_jax.faces.settings import FaceSettings
from liveness_jax.faces.tracking import Track, Tracker, search


def open_detector(name: str, weights_folder: str = "", threads: int = 1) -> Detector:
    return Haar() if name == "haar" else Mtcnn(load_networks(weights_folder, threads))


def extract_faces(
    frames: Iterable[Image],
    detector: Detector,
    settings: FaceSettings,
    open_scratch: Callable[[], IO[bytes]] = io.BytesIO,
) -> Crops:
    """Who is presented is known only at the end, so everyone who is followed is cropped until then."""
    tracker = Tracker(detector, settings.min_size)
    crops: dict[Track | None, Crops] = collections.defaultdict(lambda: Crops(open_scratch()))
    frames_read = 0
    try:
        for image in frames:
            for track in tracker.update(image):
                crops[track].add(frames_read, crop_face(image, track.face, settings))
            frames_read += 1
        presented = dataclasses.replace(crops[tracker.presented], frames_read=frames_read)
        del crops[tracker.presented]
        return presented
    finally:
        for unused in crops.values():
            unused.pixels.close()


def is_upside_down(frames: Sequence[Image], detector: Detector, min_size: float) -> bool:
    """Whether the detector is surer of a face once the frames are turned over."""

    def confidence(image: Image) -> float:
        return max((face.confidence for face in search(detector, image, min_size)), default=0)

    return sum(confidence(turned_over(image)) - confidence(image) for image in frames) > 0


def turned_over(image: Image) -> Image:
    return cv2.rotate(image, cv2.ROTATE_180)
