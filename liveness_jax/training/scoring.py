"""Scores for any number of faces, from a module in evaluation mode."""

import functools
from typing import Any, cast

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Float64, Int, UInt8
from tqdm import tqdm

from liveness_jax.data.cache import CachedFaces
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
    faces: CachedFaces,
    batch_size: int,
    placement: Placement,
    rows: Int[np.ndarray, "faces"] | None = None,
) -> Float64[np.ndarray, "*nets faces"]:
    """Of `rows`, or all. A score that is not finite becomes NaN, which must never count as live."""
    chosen = np.arange(len(faces)) if rows is None else rows
    variables = jax.device_put(variables, placement.replicated)
    batches: list[Any] = []
    for start in tqdm(range(0, len(chosen), batch_size), "Scoring", unit="batch", leave=False, delay=5):
        # The last batch is filled up, so that it compiles once and divides over the devices.
        batch = faces[chosen.take(range(start, start + batch_size), mode="clip")]
        batches.append(score_batch(module, variables, jax.device_put(batch, placement.split_batch)))
        # One batch behind, so that the next is read while the devices work.
        if start:
            batches[-2] = np.array(batches[-2])
    scores = np.concatenate(batches, -1, dtype=np.float64)[..., : len(chosen)]
    return np.where(np.isfinite(scores), scores, np.nan)
