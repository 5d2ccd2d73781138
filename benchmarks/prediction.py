"""Prediction through each interface, and beside face-antispoof-onnx on the same frames.

python -m benchmarks.prediction MODEL [--stills DIR] [--peer CHECKOUT]
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2

from benchmarks.detection import timed
from benchmarks.footage import sample_stills, shaken
from liveness_jax import Predictor
from liveness_jax.faces.images import Image, encode_image
from liveness_jax.faces.video import encode_video

SIZE, CLIPS, FRAMES, STARTS = (640, 480), 10, 100, 7
# Each side takes some frames in a row, after a rest in which the other's threads stop spinning.
_TURN, _REST_SECONDS = 20, 0.3


def load_peer(checkout: Path) -> Callable[[Image], Any]:
    """With the models and settings of its demo."""
    sys.path.insert(0, str(checkout))
    detection, inference = (importlib.import_module(f"src.{name}") for name in ("detection", "inference"))
    detector = detection.load_detector(checkout / "models/detector_quantized.onnx", (320, 320))
    session, input_name = inference.load_model(str(checkout / "models/best_model_quantized.onnx"))

    def predict(image: Image) -> Any:
        boxes = [face["bbox"].values() for face in detection.detect(image, detector)]
        crops = [inference.crop(image, (x, y, x + width, y + height), 1.5) for x, y, width, height in boxes]
        return inference.infer(crops, session, input_name, 128)

    return predict


def side_by_side(
    turns: Sequence[Sequence[Image]],
    start_ours: Callable[[], Callable[[Image], Any]],
    peer: Callable[[Image], Any] | None,
) -> dict[str, float]:
    """Means, since a median would hide the frames that need a longer search."""
    ours, theirs = [], []
    for frames in turns:
        predict = start_ours()
        time.sleep(_REST_SECONDS)
        ours += [timed(predict, frame)[0] for frame in frames]
        time.sleep(_REST_SECONDS)
        theirs += [timed(peer, frame)[0] for frame in frames if peer]
    results = {"ours_ms": statistics.mean(ours)}
    if theirs:
        results |= {"peer_ms": statistics.mean(theirs), "ratio": sum(theirs) / sum(ours)}
    return {name: round(value, 2) for name, value in results.items()}


def command_seconds(model: Path, *inputs: Path) -> tuple[float, float]:
    """Until a new process gives its first answer, and until it ends."""
    command = [sys.executable, "-m", "liveness_jax.main", "predict", str(model), *map(str, inputs)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        first = time.perf_counter() - start
        process.stdout.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed.")
    return first, time.perf_counter() - start


def time_files(predictor: Predictor, model: Path, stills: Sequence[Image], folder: Path) -> dict[str, float]:
    """With decoding."""
    results, jpegs = {}, [encode_image(still, ".jpg") for still in stills]
    results["jpeg_ms"] = statistics.mean(timed(predictor.predict, jpeg)[0] for jpeg in jpegs)
    for size in ((4000, 3000), (8000, 6000)):
        photo = encode_image(cv2.resize(stills[0], size, interpolation=cv2.INTER_CUBIC), ".jpg")
        milliseconds = statistics.median(timed(predictor.predict, photo)[0] for _ in range(3))
        results[f"jpeg_{size[0] * size[1] // 10**6}mp_ms"] = milliseconds
    for size in (SIZE, (1920, 1080)):
        video = encode_video(shaken(stills[0], size, FRAMES, 0), "mp4", "libx264", "yuv420p", preset="fast")
        milliseconds = statistics.median(timed(predictor.predict, video)[0] for _ in range(3))
        results[f"h264_{size[1]}p_ms_a_frame"] = milliseconds / FRAMES
    for number, jpeg in enumerate(jpegs * 10):
        (folder / f"{number}.jpg").write_bytes(jpeg)
    results["first_answer_s"] = statistics.median(
        command_seconds(model, folder / "0.jpg")[0] for _ in range(STARTS)
    )
    results["folder_files_a_second"] = 10 * len(jpegs) / command_seconds(model, folder)[1]
    return {name: round(value, 2) for name, value in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--stills", type=Path, help="a folder of pictures with faces")
    parser.add_argument("--peer", type=Path, help="a checkout of face-antispoof-onnx")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    predictor = Predictor.load(arguments.model)
    peer = load_peer(arguments.peer) if arguments.peer else None
    stills = [
        cv2.resize(s, SIZE, interpolation=cv2.INTER_AREA)
        for s in sample_stills(arguments.stills, arguments.count)
    ]
    side_by_side([stills[:_TURN]], lambda: predictor.predict, peer)

    turns = [stills[start : start + _TURN] for start in range(0, len(stills), _TURN)]
    sources = stills[:: max(1, len(stills) // CLIPS)]
    clips = [list(shaken(still, SIZE, FRAMES, seed)) for seed, still in enumerate(sources)]
    results = {
        "stills": side_by_side(turns, lambda: predictor.predict, peer),
        "video": side_by_side(clips, lambda: predictor.stream().update, peer),
    }
    with tempfile.TemporaryDirectory() as folder:
        results["files"] = time_files(predictor, arguments.model, stills, Path(folder))
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
