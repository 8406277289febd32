#!/bin/bash
# Move what the component's `compile` left under DESTDIR to its real paths.
# shellcheck source=common.sh
. /envbuild/common.sh

tar -C "$WORK/staged" -cf - . | tar -C / -xf - --keep-directory-symlink --no-overwrite-dir
