#!/bin/bash
# Copy the merged packages into this empty stage. Until then, programs run only through the seed's loader.
# Working in a stage's lowest layer spares dpkg the overlay, which on FUSE makes it several times slower.
set -euo pipefail

seed=/tmp/seed
libraries=$seed/usr/lib/x86_64-linux-gnu
for folder in "$seed"/*; do
    case ${folder##*/} in
    dev | proc | sys | run | tmp) ;;
    *) "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$seed/usr/bin/cp" -dR --preserve=mode,timestamps,links "$folder" / ;;
    esac
done
/usr/bin/bash /envbuild/bootstrap.sh
/usr/bin/bash /envbuild/export.sh
