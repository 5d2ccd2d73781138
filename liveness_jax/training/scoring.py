"""Scores for any number of faces, from a module in evaluation mode."""

import functools
from typing import cast

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Float64, UInt8

from liveness_jax.models.lscnn import Variables, liveness_score
from liveness_jax.training.devices import Placement


@functools.partial(jax.jit, static_argnums=0)
def score_batch(
    module: nn.Module, variables: Variables, faces: UInt8[Array, "batch size size channels"]
) -> Float[Array, "*nets batch"]:
    return liveness_score(cast(Array, module.apply(variables, faces)))


def score_faces(
    module: nn.Module,
    variables: Variables,
    faces: UInt8[np.ndarray, "faces size size channels"],
    batch_size: int,
    placement: Placement,
) -> Float64[np.ndarray, "*nets faces"]:
    """A score that is not finite becomes NaN, a non-response: it must never count as live."""
    variables = jax.device_put(variables, placement.replicated)
    batches = []
    for start in range(0, len(faces), batch_size):
        # The last batch is filled up, so that it compiles once and divides over the devices.
        batch = faces.take(range(start, start + batch_size), axis=0, mode="clip")
        batches.append(
            np.asarray(score_batch(module, variables, jax.device_put(batch, placement.split_batch)))
        )
    scores = np.concatenate(batches, -1, dtype=np.float64)[..., : len(faces)]
    return np.where(np.isfinite(scores), scores, np.nan)
