"""Small inputs that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import jax
import numpy as np

from liveness_jax.config import architecture_of, default_config
from liveness_jax.evaluation.scores import Scores
from liveness_jax.overrides import apply_overrides
from liveness_jax.training.stages import plan_stages

REPOSITORY = Path(__file__).parent.parent
TINY = {
    "data.face_size": "36",
    "data.demo_subjects": "12",
    "model.widths": "18,27",
    "model.hidden": "36",
    "training.batch_size": "16",
    "training.log_every": "7",
    "training.validate_every": "20",
    "training.checkpoint_every": "30",
    "patchnets.steps": "60",
    "lscnn.steps": "120",
    "lscnn.learning_rate": "0.003",
}
TINY_DEMO = ["--config", "demo", *(f"--config.{name}={value}" for name, value in TINY.items())]


def tiny_stages(overrides=None):
    config = default_config()
    apply_overrides(config, TINY | {"training.init_std": "0.1"} | (overrides or {}))
    return plan_stages(config, architecture_of(config), (120.0, 110.0, 100.0))


def random_faces(count, size=36, channels=3, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, size, size, channels), dtype=np.uint8)


def assert_trees_close(actual, expected, tolerance=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, tolerance, tolerance), actual, expected)


def make_scores(live, **attacks):
    """Scores with unknown subjects, from the live values and those of each attack type."""
    groups = {"": live, **attacks}
    types = [name for name, values in groups.items() for _ in values]
    unknown = [""] * len(types)
    return Scores(np.concatenate(list(groups.values()), dtype=float), types, unknown, unknown)


def write_nuaa(root):
    """Noise in the layout of NUAA's normalized release. Its attacks are blurred."""
    rng = np.random.default_rng(0)
    for role in ("client", "imposter"):
        for split, session in (("train", 1), ("test", 3)):
            lines = []
            for subject, frame in np.ndindex(3, 4):
                name = f"{subject + 1:04}/{subject + 1:04}_00_00_{session:02}_{frame}.bmp"
                path = root / f"{role.capitalize()}Normalized" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                pixels = rng.integers(256, size=(64, 64), dtype=np.uint8)
                cv2.imwrite(str(path), pixels if role == "client" else cv2.blur(pixels, (3, 3)))
                lines.append(name.replace("/", "\\") + "\r\n")
            (root / f"{role}_{split}_normalized.txt").write_bytes("".join(lines).encode())
    return root


def run_python(*words, cwd=REPOSITORY, **environment):
    """In a process of its own, which must succeed."""
    command = [sys.executable, *map(str, words)]
    result = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
