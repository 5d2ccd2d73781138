"""What a config trains, in order. The rest of `training` does not know one model from another."""

import dataclasses
import zlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from ml_collections import ConfigDict

from liveness_jax.models.architecture import Architecture
from liveness_jax.models.lscnn import LsCNN, PatchNets, Variables
from liveness_jax.models.surgery import assemble_lscnn

PATCHNETS, LSCNN = "patchnets", "lscnn"


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module
    initialise: Callable[[Variables], Variables]  # From the variables of the stage before.
    optimizer: optax.GradientTransformation
    steps: int
    shuffle_seed: int
    dropout_seed: int
    settings: ConfigDict  # The config's `training` section.


def plan_stages(config: ConfigDict, architecture: Architecture, pixel_mean: tuple[float, ...]) -> list[Stage]:
    settings = config.training
    face_shape = (1, architecture.input_size, architecture.input_size, len(pixel_mean))

    def stage(name: str, module: nn.Module, inherit: Callable[[Variables, Variables], Variables]) -> Stage:
        # By name and not position, so that lsCNN and its control see the same batches.
        seeds = np.random.SeedSequence([config.seed, zlib.crc32(name.encode())])
        init_seed, shuffle_seed, dropout_seed = seeds.generate_state(3).tolist()

        def initialise(previous: Variables) -> Variables:
            fresh = module.init(jax.random.key(init_seed), jnp.zeros(face_shape, jnp.uint8))
            return inherit(previous, dict(fresh))

        optimizer = optax.adam(config[name].learning_rate, settings.adam_b1, settings.adam_b2)
        steps = min(config[name].steps, config.max_steps or config[name].steps)
        return Stage(name, module, initialise, optimizer, steps, shuffle_seed, dropout_seed, settings)

    if not config.local_pretraining:
        return [stage(LSCNN, LsCNN(architecture, pixel_mean, settings.init_std), _from_scratch)]
    return [
        stage(PATCHNETS, PatchNets(architecture, pixel_mean, settings.init_std), _from_scratch),
        stage(LSCNN, LsCNN(architecture, pixel_mean, settings.top_init_std), assemble_lscnn),
    ]


def _from_scratch(previous: Variables, fresh: Variables) -> Variables:
    return fresh
