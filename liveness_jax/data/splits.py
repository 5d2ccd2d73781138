"""Development sets for data that has none."""

import dataclasses
import hashlib

from liveness_jax.data.dataset import Index
from liveness_jax.errors import LivenessError


def hold_out_subjects(index: Index, count: int) -> Index:
    """Moves `count` training subjects to a development set.

    The choice depends on their names alone, so runs with different seeds stay comparable.
    """
    if "dev" in index.splits:
        raise LivenessError(f"{index.title} has its own development set, so data.dev_subjects must be 0.")
    train = index.splits["train"]
    subjects = sorted({s.subject for s in train}, key=lambda name: hashlib.sha256(name.encode()).digest())
    if count >= len(subjects):
        raise LivenessError(
            f"data.dev_subjects is {count}, which leaves none of {len(subjects)} training subjects."
        )
    held_out = set(subjects[:count])
    splits = {
        "train": [sample for sample in train if sample.subject not in held_out],
        "dev": [sample for sample in train if sample.subject in held_out],
        "test": index.splits["test"],
    }
    return dataclasses.replace(index, splits=splits)
