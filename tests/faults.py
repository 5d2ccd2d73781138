"""Real runs of the shrunk demo, stopped at chosen moments.

`python -m tests.faults` kills them 30 times, at random within each phase, and checks every result.
"""

import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import REPOSITORY, TINY_DEMO, snapshot

# The file that shows a phase to have begun, below the run's parent, and about how many seconds it lasts.
PHASES = {
    "caching": ("cache/faces-*/crops/*/*", 0.3),
    "patchnets": ("run/checkpoints/patchnets/30", 0.1),
    "surgery": ("run/tensorboard/lscnn*", 0.3),
    "checkpointing": ("run/checkpoints/lscnn/60.*", 0.03),
    "lscnn": ("run/checkpoints/lscnn/90", 0.15),
    "report": ("run/scores/dev.csv", 2),
}


@contextlib.contextmanager
def started(*words, wrapper=()):
    command = [*wrapper, sys.executable, "-m", "liveness_jax.main", *map(str, words)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=REPOSITORY, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, folder, pattern):
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def demo_in(folder):
    return [*TINY_DEMO, f"--workdir={folder / 'run'}", f"--config.data.cache={folder / 'cache'}"]


def kill_in(phase, folder, rng):
    """Whether the run was still going."""
    marker, seconds = PHASES[phase]
    with started(*demo_in(folder)) as process:
        wait_for(process, folder, marker)
        time.sleep(rng.uniform(0, seconds))
    return process.returncode == -signal.SIGKILL


def results(run):
    """All that an interruption must leave as it would have been."""
    files = {part: snapshot(run / part) for part in ("scores", "model")}
    return files | {"metrics": (run / "metrics.json").read_text()}


def _survives(folder, phases, seed):
    rng = random.Random(seed)
    kills = sum(kill_in(phase, folder, rng) for phase in phases)
    with started(*demo_in(folder)) as process:
        said = process.communicate()[1]
    assert process.returncode == 0, said
    return kills, results(folder / "run")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        plans = [(), *[PHASES] * 5]
        outcomes = pool.map(lambda n: _survives(Path(scratch, str(n)), plans[n], n), range(len(plans)))
        (_, expected), *rest = outcomes
    print(f"Kills: {sum(kills for kills, _ in rest)}.")
    print(
        f"Runs that then equalled an uninterrupted one: {sum(r == expected for _, r in rest)} of {len(rest)}."
    )
    sys.exit(any(found != expected for _, found in rest))
