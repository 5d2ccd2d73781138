"""Writes the simulated data set on first use, and indexes it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from ml_collections import ConfigDict
from tqdm import tqdm

from liveness_jax.data.dataset import Index, Sample
from liveness_jax.data.demo import optics, portraits
from liveness_jax.errors import LivenessError
from liveness_jax.faces.images import encode_png
from liveness_jax.files import write_atomically

# Raise it with any change to the pictures, so that cached ones are not reused.
GENERATOR_VERSION = 1

_ATTACKS = {"print": optics.print_on_paper, "screen": optics.show_on_screen}
_CAPTURES = {"": 16, "print": 8, "screen": 8}
_SPLIT_OF_SUBJECT = ("train", "dev", "test", "train")


def index_demo(settings: ConfigDict) -> Index:
    if settings.root:
        raise LivenessError(
            f"The demo generates its own data, and would ignore the data root {settings.root}. "
            "Choose the config of your data set, such as --config nuaa."
        )
    cache = Path(settings.cache or platformdirs.user_cache_path("liveness_jax")).expanduser()
    root = cache / f"simulated-demo-v{GENERATOR_VERSION}-{settings.face_size}px"
    splits: dict[str, list[Sample]] = {split: [] for split in _SPLIT_OF_SUBJECT}
    missing = {}
    for subject in range(settings.demo_subjects):
        split = _SPLIT_OF_SUBJECT[subject % len(_SPLIT_OF_SUBJECT)]
        samples = _samples(root, split, subject)
        splits[split] += samples
        if not all(sample.path.exists() for sample in samples):
            missing[subject] = samples
    if missing:
        _generate(root, missing, settings.face_size)
    return Index("Simulated demo", root, splits, 3, "simulated_demo", simulated=True)


def _samples(root: Path, split: str, subject: int) -> list[Sample]:
    samples = []
    for attack_type, count in _CAPTURES.items():
        label = f"attack/{attack_type}" if attack_type else "live"
        names = [f"{split}/{label}/{subject:03}/{number:02}.png" for number in range(count)]
        samples += [Sample(name, root / name, str(subject), attack_type) for name in names]
    return samples


def _generate(root: Path, subjects: dict[int, list[Sample]], size: int) -> None:
    def photograph(subject: int) -> None:
        # Seeded by the subject alone: every run seed trains on the same pictures.
        rng = np.random.default_rng(subject)
        person = portraits.draw_person(rng, size * optics.OVERSAMPLING)
        for sample in subjects[subject]:
            scene = portraits.pose(rng, person)
            if sample.attack_type:
                scene = _ATTACKS[sample.attack_type](rng, scene)
            write_atomically(sample.path, encode_png(optics.capture(rng, scene)))

    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"), ThreadPoolExecutor(2) as pool:
        done = pool.map(photograph, subjects)
        list(tqdm(done, "Simulating faces", total=len(subjects), unit="subject"))
