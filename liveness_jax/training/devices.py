"""Data parallelism: one mesh axis, batches split over it, everything else replicated."""

import dataclasses

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from liveness_jax.errors import LivenessError


@dataclasses.dataclass(frozen=True)
class Placement:
    replicated: NamedSharding
    split_batch: NamedSharding


def local_placement(batch_size: int) -> Placement:
    devices = jax.local_devices()
    if batch_size % len(devices):
        raise LivenessError(
            f"training.batch_size is {batch_size}, which does not divide over {len(devices)} devices. "
            f"Use a multiple of {len(devices)}."
        )
    mesh = Mesh(np.array(devices), ("batch",))
    return Placement(NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch")))
