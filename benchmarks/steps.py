"""Median milliseconds of the steps that a real run executes, at batch 64.

python -m benchmarks.steps [CASE ...]
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np

from liveness_jax import runtime
from liveness_jax.config import architecture_of, default_config, load_config
from liveness_jax.training.devices import local_placement
from liveness_jax.training.scoring import score_batch
from liveness_jax.training.stages import LSCNN, PATCHNETS, plan_stages
from liveness_jax.training.step import Batch, compile_train_step, initial_state

WARM_UP = 5
# name: shipped config (None for Tables I and II), colour channels, stage, whether it trains
CASES = {
    "lscnn_train": (None, 3, LSCNN, True),
    "lscnn_infer": (None, 3, LSCNN, False),
    "patchnets_train": (None, 3, PATCHNETS, True),
    "nuaa_lscnn_train": ("nuaa", 1, LSCNN, True),
    "nuaa_lscnn_infer": ("nuaa", 1, LSCNN, False),
    "nuaa_patchnets_train": ("nuaa", 1, PATCHNETS, True),
}


def build_step(case: str) -> Callable[[], jax.Array]:
    config_name, channels, stage_name, trains = CASES[case]
    config = load_config(config_name) if config_name else default_config()
    stages = plan_stages(config, architecture_of(config), (128.0,) * channels)
    stage = next(stage for stage in stages if stage.name == stage_name)
    placement = local_placement(config.training.batch_size)
    state = jax.jit(lambda: initial_state(stage, {}), out_shardings=placement.replicated)()
    rng = np.random.default_rng(0)
    shape = (config.training.batch_size, config.data.face_size, config.data.face_size, channels)
    batch = Batch(rng.integers(256, size=shape, dtype=np.uint8), rng.random(shape[0]) < 0.5)
    train_step = compile_train_step(stage, placement)

    def train() -> jax.Array:
        nonlocal state
        state, loss = train_step(state, batch)
        return loss

    def infer() -> jax.Array:
        return score_batch(stage.module, state.variables, jax.device_put(batch.faces, placement.split_batch))

    return train if trains else infer


def median_ms(step: Callable[[], jax.Array], repeats: int) -> float:
    seconds = []
    for _ in range(WARM_UP + repeats):
        start = time.perf_counter()
        step().block_until_ready()
        seconds.append(time.perf_counter() - start)
    return round(1e3 * statistics.median(seconds[WARM_UP:]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=30)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"unknown cases {sorted(unknown)}; choose from {', '.join(CASES)}")
    runtime.keep_freed_memory()
    print(json.dumps({case: median_ms(build_step(case), arguments.repeats) for case in arguments.cases}))


if __name__ == "__main__":
    main()
