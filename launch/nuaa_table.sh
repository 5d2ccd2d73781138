#!/bin/sh
# Trains lsCNN and its control on NUAA with seeds 0-4 under runs/nuaa_table, and compares them.
set -eu
data=${1:?"usage: sh launch/nuaa_table.sh NUAA_DIR [--config.a.b=value ...]"}
shift
root=$(dirname "$0")/..
sh "$root/launch/setup.sh"
for config in nuaa nuaa_traditional; do
    for seed in 0 1 2 3 4; do
        "$root/.venv/bin/liveness-jax" --config "$config" --config.data.root="$data" \
            --config.seed="$seed" --workdir "runs/nuaa_table/$config-$seed" "$@" >&2
    done
done
exec "$root/.venv/bin/liveness-jax" compare runs/nuaa_table/nuaa-* runs/nuaa_table/nuaa_traditional-*
