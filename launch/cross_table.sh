#!/bin/sh
# Runs CASIA-FASD <-> Replay-Attack and the four leave-one-out tasks under runs/cross_table, and compares them.
set -eu
data=${1:?"usage: sh launch/cross_table.sh FOLDER_OF_ALL_FOUR [--config.a.b=value ...]"}
shift
root=$(dirname "$0")/..
sh "$root/launch/setup.sh"
for task in casia:replay replay:casia oulu+casia+replay:msu oulu+msu+replay:casia \
    oulu+casia+msu:replay replay+casia+msu:oulu; do
    sources=${task%:*} target=${task#*:}
    "$root/.venv/bin/liveness-jax" --config cross --config.data.root="$data" --config.data.name="$sources" \
        --config.data.target="$target" --workdir "runs/cross_table/$sources-to-$target" "$@" >&2
done
exec "$root/.venv/bin/liveness-jax" compare runs/cross_table/*
