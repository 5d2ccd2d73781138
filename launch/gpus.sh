#!/bin/sh
# The same as machine.sh, on all of this machine's NVIDIA GPUs or on those in CUDA_VISIBLE_DEVICES.
set -eu
root=$(dirname "$0")/..
sh "$root/launch/setup.sh" cuda
# Or JAX would train on the CPU without a word.
"$root/.venv/bin/python" -c 'import sys, jax; sys.exit(0 if jax.default_backend() == "gpu" else "No GPU found.")'
exec sh "$root/launch/machine.sh" "$@"
