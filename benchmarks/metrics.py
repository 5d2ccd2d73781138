"""Seconds that the whole `metrics` command takes on simulated score files.

python -m benchmarks.metrics [--bob PATH_TO_BOB]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from liveness_jax.evaluation.scores import Scores, write_scores

ROWS = (1_000, 1_000_000)
REPEATS = 3


def simulated_scores(rows: int, seed: int) -> Scores:
    rng = np.random.default_rng(seed)
    attack_types = rng.choice(["", "print", "screen"], rows)
    values = rng.normal(np.where(attack_types == "", 1, -1))
    subjects = rng.integers(rows // 50, size=rows).astype(str).tolist()
    return Scores(values, attack_types.tolist(), subjects, [f"{row}.png" for row in range(rows)], True)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bob", help="Idiap's bob program, to time `bob pad metrics` in turn with ours")
    bob = parser.parse_args().bob
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        dev, test = f"{folder}/dev.csv", f"{folder}/test.csv"
        commands = {
            "ours": [sys.executable, "-m", "liveness_jax.main", "metrics", "--dev", dev, "--test", test]
        }
        if bob:
            commands["bob"] = [bob, "pad", "metrics", "-e", dev, test]
        for rows in ROWS:
            for seed, path in enumerate((dev, test)):
                write_scores(Path(path), simulated_scores(rows // 2, seed))
            rounds = [{name: seconds(command) for name, command in commands.items()} for _ in range(REPEATS)]
            results[rows] = {name: round(statistics.median(r[name] for r in rounds), 2) for name in commands}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
