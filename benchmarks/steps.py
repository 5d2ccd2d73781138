"""Median milliseconds of the steps that a real run executes, on 64 faces or patches.

python -m benchmarks.steps [CASE ...]
"""

import argparse
import dataclasses
import json
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
from flax import linen as nn

from liveness_jax import runtime
from liveness_jax.config import architecture_of, default_config, load_config
from liveness_jax.models.architecture import LSCNN, VGG_LSTM
from liveness_jax.models.backbones import VggTrunk
from liveness_jax.models.features import feature_maps
from liveness_jax.models.inputs import Clips
from liveness_jax.training.devices import local_placement
from liveness_jax.training.scoring import score_batch
from liveness_jax.training.stages import PATCHNETS, plan_stages
from liveness_jax.training.step import Batch, compile_train_step, initial_state

WARM_UP, IMAGES = 5, 64
TRUNK = "trunk"
# name: shipped config (None for lsCNN's Tables I and II), colour channels, stage
NETWORKS = {
    "lscnn": (None, 3, LSCNN),
    "patchnets": (None, 3, PATCHNETS),
    "nuaa_lscnn": ("nuaa", 1, LSCNN),
    "nuaa_patchnets": ("nuaa", 1, PATCHNETS),
    "vgg16_trunk": ("replay_vgg_lstm", 3, TRUNK),
    "nuaa_vgg_lstm": ("nuaa_vgg_lstm", 3, VGG_LSTM),
    "nuaa_compact_lstm": ("nuaa_compact_lstm", 3, VGG_LSTM),
}
CASES = [f"{name}_{mode}" for name in NETWORKS for mode in ("train", "infer")]


class TrunkClassifier(nn.Module):
    """VGG-16's convolutions on RGB, under the least head that gives a loss."""

    @nn.compact
    def __call__(self, clips: Clips, train: bool = False) -> jax.Array:
        patches = jax.numpy.asarray(clips.patches)
        maps = VggTrunk()(feature_maps(patches.reshape(-1, *patches.shape[-3:]), "rgb"))
        return nn.Dense(2)(maps.reshape(len(patches), -1, maps.shape[-1]).mean(1))


def build_step(case: str) -> Callable[[], jax.Array]:
    network, _, mode = case.rpartition("_")
    config_name, channels, stage_name = NETWORKS[network]
    config = load_config(config_name) if config_name else default_config()
    if config.family == VGG_LSTM:
        config.training.batch_size = IMAGES // (config.vgg_lstm.frames * config.vgg_lstm.patches)
    stages = {
        stage.name: stage for stage in plan_stages(config, architecture_of(config), (128.0,) * channels)
    }
    stage = stages.get(stage_name) or dataclasses.replace(stages[VGG_LSTM], module=TrunkClassifier())

    rng, size, count = np.random.default_rng(0), config.data.face_size, config.training.batch_size
    faces = rng.integers(256, size=(count, stage.feed.frames, size, size, channels), dtype=np.uint8)
    batch = Batch(stage.feed.inputs(list(map(list, faces)), stage.feed.frames), rng.random(count) < 0.5)
    # Random weights take as long as pretrained ones.
    stage = dataclasses.replace(
        stage, initialise=lambda _: stage.module.init(jax.random.key(0), batch.inputs)
    )
    placement = local_placement(count)
    state = jax.jit(lambda: initial_state(stage, {}), out_shardings=placement.replicated)()
    train_step = compile_train_step(stage, placement)

    def train() -> jax.Array:
        nonlocal state
        state, loss = train_step(state, batch)
        return loss

    def infer() -> jax.Array:
        return score_batch(stage.module, state.variables, jax.device_put(batch.inputs, placement.split_batch))

    return train if mode == "train" else infer


def median_ms(step: Callable[[], jax.Array], repeats: int) -> float:
    seconds = []
    for _ in range(WARM_UP + repeats):
        start = time.perf_counter()
        step().block_until_ready()
        seconds.append(time.perf_counter() - start)
    return round(1e3 * statistics.median(seconds[WARM_UP:]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=30)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases {sorted(unknown)}; choose from {', '.join(CASES)}")
    runtime.keep_freed_memory()
    print(json.dumps({case: median_ms(build_step(case), arguments.repeats) for case in arguments.cases}))


if __name__ == "__main__":
    main()
