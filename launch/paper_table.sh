#!/bin/sh
# Trains lsCNN and its control with each seed under runs/<data set>_table, and compares them.
set -eu
usage="usage: [SEEDS='0 1'] sh launch/paper_table.sh nuaa|replay|casia DIR [--config.a.b=value ...]"
name=${1:?$usage} data=${2:?$usage}
shift 2
root=$(dirname "$0")/.. runs=runs/${name}_table
for config in "$name" "${name}_traditional"; do
    for seed in ${SEEDS:-0 1 2 3 4}; do
        sh "$root/launch/machine.sh" --config "$config" --config.data.root="$data" \
            --config.seed="$seed" --workdir "$runs/$config-$seed" "$@" >&2
    done
done
exec "$root/.venv/bin/liveness-jax" compare "$runs/$name"-* "$runs/${name}_traditional"-*
