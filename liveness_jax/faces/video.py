"""Decoding videos into upright RGB frames, and encoding frames."""

import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from liveness_jax.errors import LivenessError
from liveness_jax.faces.images import Image

# Containers only: a playlist would have FFmpeg open the files and addresses that it names.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf,flv"
# Real recordings lose a frame now and then. More than this share is damage.
_TOLERATED_LOSS = 0.1
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def read_video(path: Path) -> Iterator[Image]:
    """Damage may come to light only at the end, so use no frame until then."""
    try:
        with (
            path.open("rb") as file,
            av.open(
                file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore"
            ) as container,
        ):
            yield from _decode(container, path)
    except av.FFmpegError as error:
        raise LivenessError(f"{path}: damaged, empty or not a video.") from error
    except OSError as error:
        raise LivenessError(f"{path}: {error.strerror}.") from error


def _decode(container: InputContainer, path: Path) -> Iterator[Image]:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        raise LivenessError(f"{path}: holds no video that can be decoded.")
    stream.codec_context.thread_count = 1  # Videos are read side by side.
    reformatter = VideoReformatter()
    decoded = broken = 0
    end, ends_mid_frame = 0.0, False
    for packet in container.demux():
        if packet.size:
            ends_mid_frame = packet.is_corrupt
            end = max(
                end, float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
            )
        if packet.stream is not stream:
            continue
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            frames = []
            broken += 1
        for frame in frames:
            decoded += 1
            pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            turns = round(frame.rotation / 90) % 4
            yield cv2.rotate(pixels, _QUARTER_TURNS[turns]) if turns else pixels

    if not decoded or broken > _TOLERATED_LOSS * (decoded + broken):
        raise LivenessError(f"{path}: damaged. {broken} of its {decoded + broken} frames cannot be decoded.")
    # A header's frame count is often wrong, and an AVI's duration comes from that count.
    duration = 0 if container.format.name == "avi" else (container.duration or 0) / av.time_base
    ends_early = end * (1 + 1 / decoded) < (1 - _TOLERATED_LOSS) * duration
    if ends_early or (ends_mid_frame and decoded + broken < stream.frames - 1):
        raise LivenessError(f"{path}: cut short. It breaks off after {decoded:,} frames.")


def encode_video(
    frames: Iterable[Image], container: str, codec: str, pixel_format: str, rotation: int = 0, **options: str
) -> bytes:
    """At 25 frames a second. `rotation` is a tag that asks players to turn it anticlockwise, in degrees."""
    encoded = io.BytesIO()
    remaining = iter(frames)
    first = next(remaining)
    with av.open(encoded, "w", format=container) as output:
        stream = output.add_stream(codec, 25, options | {"threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, _ = first.shape
        stream.pix_fmt = pixel_format
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in itertools.chain([first], remaining):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(stream.encode())
    return encoded.getvalue()
