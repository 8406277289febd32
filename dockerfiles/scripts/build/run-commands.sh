#!/bin/bash
# Run the environment's own commands, in order, each in a new shell in the project's folder.
# shellcheck source=common.sh
. /envbuild/common.sh

ldconfig -X
activate "${1:-}"
# A command may build an extension.
use_system_linker
mkdir -p /opt/project
cd /opt/project
for command in "$IN"/commands/*; do
    sed 's/^/+ /' "$command"
    if ! PATH=$IMAGE_PATH PREFIX=$PREFIX bash -eo pipefail "$command" </dev/null; then
        echo "error: this command failed (a build has no network): $(head -n 1 "$command")" >&2
        exit 1
    fi
done
