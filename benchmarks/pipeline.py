"""From simulated videos to training steps: extraction speed, waiting for the loader, and peak memory.

python -m benchmarks.pipeline [--stills DIR] [CASE ...]
"""

import argparse
import contextlib
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.footage import sample_stills, write_captures
from liveness_jax import runtime
from liveness_jax.faces.images import Image

# The process reports its own peak, since getrusage would count this one's too.
MEASURED_MAIN = (
    "import sys; from liveness_jax.main import main; "
    "status = main(); print(open('/proc/self/status').read()); sys.exit(status)"
)
REPLAY_FRAMES = 250
# name: videos, size, frames, codec
FOOTAGE = {
    "320x240_mjpeg": (60, (320, 240), REPLAY_FRAMES, "mjpeg"),
    "640x480_h264": (20, (640, 480), 150, "libx264"),
    "1080x1920_h264": (6, (1080, 1920), 150, "libx264"),
}


def run_command(folder: Path, *words: str, config: str = "custom") -> dict[str, float]:
    """On the captures in `folder`, in a process of its own."""
    places = [f"--config.data.root={folder / 'data'}", f"--config.data.cache={folder / 'cache'}"]
    command = [sys.executable, "-c", MEASURED_MAIN, *words, "--config", config, *places]
    start = time.perf_counter()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    peak_kb = int(printed.partition("VmHWM:")[2].split()[0])
    return {"seconds": round(time.perf_counter() - start, 1), "peak_mb": peak_kb // 1024}


def extraction(folder: Path, stills: Sequence[Image]) -> dict[str, Any]:
    """Whole `prepare` commands, start-up included."""
    results = {}
    for name, (videos, size, frames, codec) in FOOTAGE.items():
        write_captures(folder / name / "data", stills, videos, size, frames, codec)
        for detector in ("mtcnn", "haar"):
            seconds = run_command(folder / name, "prepare", f"--config.faces.detector={detector}")["seconds"]
            results[f"{name}_{detector}_fps"] = round(videos * frames / seconds)
    return results


def memory(folder: Path, stills: Sequence[Image]) -> dict[str, Any]:
    results = {}
    for videos in (30, 300):
        here = folder / str(videos)
        write_captures(here / "data", stills, videos, (320, 240), REPLAY_FRAMES)
        trial = ["--config.max_steps=100", f"--workdir={here / 'run'}"]
        results[f"{videos}_videos"] = {
            "prepare": run_command(here, "prepare"),
            "run": run_command(here, "run", *trial),
        }
    return results


def long_videos(folder: Path, stills: Sequence[Image]) -> dict[str, Any]:
    """Whole `evaluate` commands of the compact network with an LSTM, on two videos, with extraction."""
    write_captures(folder / "train/data", stills, 10, (320, 240), 16)
    own_data = ["--config.data.name=custom", "--config.data.dev_subjects=0"]
    trial = [*own_data, "--config.max_steps=1", f"--workdir={folder / 'run'}"]
    run_command(folder / "train", "run", *trial, config="nuaa_compact_lstm")
    results = {}
    for frames in (REPLAY_FRAMES, 20 * REPLAY_FRAMES):
        here = folder / str(frames)
        write_captures(here / "data", stills, 2, (320, 240), frames)
        results[f"{frames}_frames"] = run_command(
            here, "evaluate", str(folder / "run"), f"--workdir={here / 'run'}"
        )
    return results


def loader(folder: Path, stills: Sequence[Image], steps: int = 200) -> dict[str, Any]:
    """The share of the time spent waiting for a batch, if no step overlaps the wait."""
    import jax

    from liveness_jax.config import architecture_of, face_settings_of, load_config
    from liveness_jax.data.sources import index_for_training, load_dataset
    from liveness_jax.training.devices import local_placement
    from liveness_jax.training.loader import training_batches
    from liveness_jax.training.stages import plan_stages
    from liveness_jax.training.step import compile_train_step, initial_state

    write_captures(folder / "data", stills, 60, (320, 240), REPLAY_FRAMES)
    config = load_config("replay")
    config.data.update(name="custom", root=str(folder / "data"), cache=str(folder / "cache"))
    dataset = load_dataset(index_for_training(config.data), config, face_settings_of(config))
    placement, results = local_placement(config.training.batch_size), {}
    for stage in plan_stages(config, architecture_of(config), dataset.pixel_mean()):
        train_step = compile_train_step(stage, placement)
        state = jax.jit(functools.partial(initial_state, stage), out_shardings=placement.replicated)({})
        batches = training_batches(
            dataset.splits["train"], stage.feed, config.training.batch_size, 0, augment=True
        )
        with contextlib.closing(batches):
            state, _ = jax.block_until_ready(train_step(state, next(batches)))
            start, waiting = time.perf_counter(), 0.0
            for _ in range(steps):
                asked = time.perf_counter()
                batch = next(batches)
                waiting += time.perf_counter() - asked
                state, _ = jax.block_until_ready(train_step(state, batch))
            total = time.perf_counter() - start
        results[stage.name] = {"step_ms": round(1e3 * total / steps, 1), "waiting": round(waiting / total, 4)}
    return results


def main() -> None:
    cases = {case.__name__: case for case in (extraction, memory, long_videos, loader)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), metavar="CASE", help=", ".join(cases))
    parser.add_argument("--stills", type=Path, help="a folder of pictures with faces")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - cases.keys():
        parser.error(f"unknown cases {sorted(unknown)}; choose from {', '.join(cases)}")
    runtime.keep_freed_memory()
    stills, results = sample_stills(arguments.stills, 30), {}
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = cases[name](Path(folder), stills)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
