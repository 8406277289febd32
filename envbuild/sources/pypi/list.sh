#!/bin/bash
shopt -s nullglob
for folder in /opt/conda/lib/python*/site-packages/*.dist-info; do
    basename "$folder" .dist-info | sed -E 's/^(.*)-([^-]*)$/\1\t\2/'
done
