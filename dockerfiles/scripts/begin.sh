#!/bin/bash
# Note what is here, so that collect.sh can tell what the next steps changed.
# shellcheck source=common.sh
. /envbuild/common.sh

scrub
list_files >"$WORK/before"
