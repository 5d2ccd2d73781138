"""Whole commands on a usual input and on ten times as much, and their refusal of input past a limit.

python -m benchmarks.limits MODEL [--stills DIR]
"""

import argparse
import io
import json
import tempfile
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from benchmarks.footage import sample_stills, shaken
from benchmarks.pipeline import measure_command
from liveness_jax.faces.images import Image, encode_image
from liveness_jax.faces.video import write_video

_H264, _FAST = ("mp4", "libx264", "yuv420p"), {"preset": "ultrafast", "crf": "28"}


def _video(
    still: Image, frames: int, size: tuple[int, int] = (640, 480), rate: Fraction = Fraction(25)
) -> bytes:
    write_video(encoded := io.BytesIO(), shaken(still, size, frames, 0), _H264, _FAST, rate)
    return encoded.getvalue()


def _photo(still: Image, megapixels: int) -> bytes:
    scale = (megapixels * 1e6 / (still.size / 3)) ** 0.5
    return encode_image(cv2.resize(still, None, fx=scale, fy=scale), ".jpg")


def _blank_png(side: int) -> bytes:
    PIL.Image.new("1", (side, side)).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--stills", type=Path, help="a folder of pictures with faces")
    arguments = parser.parse_args()
    (still,) = sample_stills(arguments.stills, 1)
    # name: the files of an input of that size, and the sizes
    cases: dict[str, tuple[Callable[[int], list[bytes]], tuple[int, ...]]] = {
        "megapixels": (lambda size: [_photo(still, size)], (12, 120)),
        "video_seconds": (lambda size: [_video(still, 25 * size)], (10, 100)),
        "faceless_video_seconds": (lambda size: [_video(np.full_like(still, 120), 25 * size)], (10, 100)),
        "files": (lambda size: [encode_image(still, ".jpg")] * size, (200, 2000)),
        "refused_side": (lambda size: [_blank_png(size)], (12_000, 30_000)),
        "refused_hours": (lambda size: [_video(still, 3600 * size, (64, 48), Fraction(1))], (2, 20)),
    }
    results = {}
    for name, (make, sizes) in cases.items():
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                for number, content in enumerate(make(size)):
                    Path(folder, f"{number}.jpg").write_bytes(content)  # The content decides how it is read.
                status = int(name.startswith("refused"))
                results[f"{name}_{size}"] = measure_command(
                    "predict", str(arguments.model), folder, status=status
                )
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
