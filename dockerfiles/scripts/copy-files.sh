#!/bin/bash
# Copy the user's files from one folder of the layer's inputs (default: all of them) to a place (default: /).
# shellcheck source=common.sh
. /envbuild/common.sh
from=${1:-$IN} to=${2:-/}

if [ -d "$from/tree" ]; then
    # Folders are left out, and so made afresh: the context's have whatever modes the host gave them.
    (cd "$from/tree" && find . -type f -print0 | LC_ALL=C sort -z | tar --null -T - -cf -) |
        tar -C "$to" -xf - --touch --keep-directory-symlink --no-same-owner
fi
# Links come as a list, since not every host can make one.
while IFS= read -r -d '' link && IFS= read -r -d '' target; do
    mkdir -p "$(dirname "$to/$link")"
    ln -sfT -- "$target" "$to/$link"
done <"$from/links"
