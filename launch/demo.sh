#!/bin/sh
# Sets up, then runs the demo. Arguments go to the run, such as --workdir DIR.
exec sh "$(dirname "$0")/machine.sh" --config demo "$@"
