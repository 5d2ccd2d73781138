"""The data sets that a config can name."""

from collections.abc import Callable

from ml_collections import ConfigDict

from liveness_jax.data.dataset import Dataset, Index, read_faces
from liveness_jax.data.demo.generate import index_demo
from liveness_jax.data.nuaa import index_nuaa
from liveness_jax.data.splits import hold_out_subjects
from liveness_jax.errors import LivenessError, suggestion

READERS: dict[str, Callable[[ConfigDict], Index]] = {"demo": index_demo, "nuaa": index_nuaa}


def load_dataset(settings: ConfigDict) -> Dataset:
    """`settings` is a config's `data` section."""
    if settings.name not in READERS:
        raise LivenessError(f"Unknown data.name {settings.name!r}. {suggestion(settings.name, READERS)}")
    index = READERS[settings.name](settings)
    if settings.dev_subjects:
        index = hold_out_subjects(index, settings.dev_subjects)
    return read_faces(index, settings.face_size)
