#!/bin/sh
# Installs the project and its pinned dependencies into .venv. PYTHON names the interpreter.
# An argument adds extras, such as cuda or cuda,benchmark.
set -eu
extras=${1:-}
cd "$(dirname "$0")/.."

# A copy of what was last installed, so that a second call costs nothing.
installed=.venv/installed$extras
if ! cat requirements.txt pyproject.toml | cmp -s - "$installed"; then
    python=${PYTHON:-python3}
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
    echo "Installing into .venv. This takes a minute or two, once." >&2
    "$python" -m venv .venv
    .venv/bin/python -m pip install --quiet --requirement requirements.txt --editable ".${extras:+[$extras]}"
    cat requirements.txt pyproject.toml > "$installed"
fi
