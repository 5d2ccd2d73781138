#!/bin/sh
# Sets up, then runs the demo. Arguments go to the run, such as --workdir DIR.
set -eu
root=$(dirname "$0")/..
sh "$root/launch/setup.sh"
exec "$root/.venv/bin/python" -m liveness_jax.main --config demo "$@"
