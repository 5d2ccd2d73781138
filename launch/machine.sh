#!/bin/sh
# Sets up, then runs any command on this machine, as in: sh launch/machine.sh --config replay ...
set -eu
root=$(dirname "$0")/..
sh "$root/launch/setup.sh"
exec "$root/.venv/bin/liveness-jax" "$@"
