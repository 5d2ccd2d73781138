#!/bin/sh
# The paper's table for NUAA's normalized release.
exec sh "$(dirname "$0")/paper_table.sh" nuaa "$@"
