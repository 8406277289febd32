#!/bin/bash
# Install the layer's conda packages, exactly as locked.
# shellcheck source=common.sh
. /envbuild/common.sh

mkdir -p "$PREFIX/conda-meta"
touch -a "$PREFIX/conda-meta/history"
cp -p "$PREFIX/conda-meta/history" "$WORK/history"
{
    echo @EXPLICIT
    sed "s#^#file://$IN/conda/#" "$IN/conda/order"
} >"$WORK/explicit.txt"
"$IN/tools/micromamba" install --yes --quiet --offline --no-rc --no-pyc \
    --root-prefix "$WORK/mamba" --prefix "$PREFIX" --file "$WORK/explicit.txt"
# The history is a diary of dates, but conda needs the file in order to recognise a prefix.
cp -p "$WORK/history" "$PREFIX/conda-meta/history"
