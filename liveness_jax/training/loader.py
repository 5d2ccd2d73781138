"""The Grain loader of training batches."""

import grain
import numpy as np

from liveness_jax.data.dataset import Split
from liveness_jax.training.augmentation import VERSIONS, Augmenter
from liveness_jax.training.step import Batch

# Threads and not processes: forking breaks JAX and OpenCV. Several, since the cache may be on a slow disk.
_READ_OPTIONS = grain.ReadOptions(num_threads=4, prefetch_buffer_size=8)


def training_batches(split: Split, batch_size: int, seed: int, augment: bool) -> grain.DatasetIterator[Batch]:
    """Endless, shuffled anew for each epoch. Its state is a position, which a checkpoint can hold.

    With `augment`, an epoch holds every version of every face once.
    """
    is_live, count = split.is_live, len(split.faces)
    augmenter = Augmenter(seed) if augment else None

    def gather(examples: np.ndarray, rng: np.random.Generator) -> Batch:
        versions, rows = np.divmod(examples, count)
        faces = split.faces[rows]
        if augmenter:
            for face, version in zip(faces, versions.tolist(), strict=True):
                face[:] = augmenter(face, version, rng)
        return Batch(faces, is_live[split.faces.owners(rows)])

    examples = grain.MapDataset.range(count * VERSIONS if augment else count).shuffle(seed).repeat()
    return iter(examples.batch(batch_size).random_map(gather, seed=seed).to_iter_dataset(_READ_OPTIONS))
