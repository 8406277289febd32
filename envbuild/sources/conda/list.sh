#!/bin/bash
shopt -s nullglob
for record in /opt/conda/conda-meta/*.json; do
    basename "$record" .json | sed -E 's/^(.*)-([^-]*)-[^-]*$/\1\t\2/'
done
