"""Stills and videos alike, as a sequence of upright RGB frames."""

from collections.abc import Iterator
from pathlib import Path

from liveness_jax.faces.images import Image, read_image
from liveness_jax.faces.video import read_video

# With some that cannot be decoded, so that such files are reported and not passed over.
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm"}
IMAGE_SUFFIXES |= {".gif", ".avif", ".heic", ".heif"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts"}
VIDEO_SUFFIXES |= {".wmv", ".flv"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_media(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() in IMAGE_SUFFIXES


def read_frames(path: Path) -> Iterator[Image]:
    if is_video(path):
        yield from read_video(path)
    else:
        yield read_image(path, channels=3)
