"""From frames to the crops of the person who is presented in them."""

import collections
import dataclasses
import io
from collections.abc import Callable, Iterable, Sequence
from typing import IO, NamedTuple, Protocol, TypeVar

import cv2

from liveness_jax.faces.boxes import Detector, Face
from liveness_jax.faces.crop import crop_face, face_part
from liveness_jax.faces.haar import Haar
from liveness_jax.faces.images import Image
from liveness_jax.faces.mtcnn import Mtcnn
from liveness_jax.faces.mtcnn_networks import load_networks
from liveness_jax.faces.quality import find_flaw
from liveness_jax.faces.settings import FaceSettings
from liveness_jax.faces.tracking import Track, Tracker, search


class Sighting(NamedTuple):
    """One person in one frame."""

    image: Image
    face: Face
    crop: Image
    flaw: str


class Record(Protocol):
    """Takes one person's sightings in order."""

    frames_read: int

    def add(self, frame: int, sighting: Sighting) -> None: ...

    def close(self) -> None: ...


AnyRecord = TypeVar("AnyRecord", bound=Record)


@dataclasses.dataclass
class Crops:
    """Of one person. Their bytes lie end to end in a file, since a long video's would fill the memory."""

    pixels: IO[bytes] = dataclasses.field(default_factory=io.BytesIO)
    frames: list[int] = dataclasses.field(default_factory=list)
    sides: list[int] = dataclasses.field(default_factory=list)
    channel_sums: list[float] = dataclasses.field(default_factory=lambda: [0, 0, 0])
    flaws: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    face_size_sum: float = 0  # In the frames' pixels.
    frames_read: int = 0

    def add(self, frame: int, sighting: Sighting) -> None:
        self.face_size_sum += sighting.face.size
        if sighting.flaw:
            self.flaws[sighting.flaw] += 1
        crop = sighting.crop
        self.pixels.write(crop.tobytes())
        self.frames.append(frame)
        self.sides.append(len(crop))
        self.channel_sums = [a + b for a, b in zip(self.channel_sums, cv2.sumElems(crop), strict=False)]

    def close(self) -> None:
        self.pixels.close()


def open_detector(name: str, weights_folder: str = "", threads: int = 1) -> Detector:
    return Haar() if name == "haar" else Mtcnn(load_networks(weights_folder, threads))


def sight(image: Image, face: Face, in_view: Iterable[Face], settings: FaceSettings) -> Sighting:
    crop, others = crop_face(image, face, settings), (other for other in in_view if other is not face)
    return Sighting(image, face, crop, find_flaw(face, face_part(crop, settings), others, settings.min_size))


def extract_faces(
    frames: Iterable[Image], detector: Detector, settings: FaceSettings, new_record: Callable[[], AnyRecord]
) -> AnyRecord:
    """Who is presented is known only at the end, so everyone who is followed has a record until then."""
    tracker = Tracker(detector, settings.min_size)
    records: dict[Track | None, AnyRecord] = collections.defaultdict(new_record)
    frames_read = 0
    try:
        for image in frames:
            tracks = tracker.update(image)
            for track in tracks:
                records[track].add(frames_read, sight(image, track.face, (t.face for t in tracks), settings))
            frames_read += 1
        records[tracker.presented].frames_read = frames_read
        return records.pop(tracker.presented)
    finally:
        for unused in records.values():
            unused.close()


def is_upside_down(frames: Sequence[Image], detector: Detector, min_size: float) -> bool:
    """Whether the detector is surer of a face once the frames are turned over."""

    def confidence(image: Image) -> float:
        return max((face.confidence for face in search(detector, image, min_size)), default=0)

    return sum(confidence(turned_over(image)) - confidence(image) for image in frames) > 0


def turned_over(image: Image) -> Image:
    return cv2.rotate(image, cv2.ROTATE_180)
