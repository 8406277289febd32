#!/bin/bash
# For the `versions` check: print what the running image says that it has.
shopt -s nullglob

for script in /envbuild/checks/*.packages; do
    bash "$script" | sed "s/^/$(basename "$script" .packages)\t/"
done
for probe in /envbuild/checks/*.reports; do
    if answer=$(bash -eo pipefail "$probe"); then
        printf 'component\t%s\t%s\n' "$(basename "$probe" .reports)" "${answer##*$'\n'}"
    fi
done
perl /envbuild/checks/overwrites.pl /opt/conda || printf 'overwrites\tunknown\n'
