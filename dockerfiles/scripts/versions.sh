#!/bin/bash
# For the `versions` check: print what the running image says that it has.
shopt -s nullglob

dpkg-query --show --showformat='debian\t${Package}\t${Version}\t${db:Status-Status}\n' |
    sed -n 's/\tinstalled$//p'
for record in /opt/conda/conda-meta/*.json; do
    basename "$record" .json | sed -E 's/^(.*)-([^-]*)-[^-]*$/conda\t\1\t\2/'
done
for folder in /opt/conda/lib/python*/site-packages/*.dist-info; do
    basename "$folder" .dist-info | sed -E 's/^(.*)-([^-]*)$/pypi\t\1\t\2/'
done
for probe in /envbuild/checks/*.reports; do
    if answer=$(bash -eo pipefail "$probe"); then
        printf 'component\t%s\t%s\n' "$(basename "$probe" .reports)" "${answer##*$'\n'}"
    fi
done
