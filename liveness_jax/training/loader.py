"""The Grain loader of training batches."""

import grain
import numpy as np

from liveness_jax.data.dataset import Split
from liveness_jax.training.step import Batch


def training_batches(split: Split, batch_size: int, seed: int) -> grain.DatasetIterator[Batch]:
    """Endless, shuffled anew for each epoch. Its state is a position, which a checkpoint can hold."""
    is_live = split.is_live

    def gather(rows: np.ndarray) -> Batch:
        return Batch(split.faces[rows], is_live[rows])

    batches = grain.MapDataset.range(len(is_live)).shuffle(seed).repeat().batch(batch_size).map(gather)
    # A thread and not processes: forking breaks JAX and OpenCV.
    return iter(batches.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=2)))
