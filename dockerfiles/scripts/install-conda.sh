#!/bin/bash
# Install the layer's conda packages, exactly as locked.
# shellcheck source=common.sh
. /envbuild/common.sh

mkdir -p "$PREFIX/conda-meta"
touch -a "$PREFIX/conda-meta/history"
cp -p "$PREFIX/conda-meta/history" "$WORK/history"
{
    echo @EXPLICIT
    sed "s#^#file://$IN/conda/#; s# .*##" "$IN/conda/order"
} >"$WORK/explicit.txt"
"$IN/tools/micromamba" install --yes --quiet --offline --no-rc --no-pyc \
    --root-prefix "$WORK/mamba" --prefix "$PREFIX" --file "$WORK/explicit.txt"
# A repacked file's own hash depends on the host's zstd. The records get that of the locked file.
while read -r name sha256 size; do
    sed -i -E -e '/^    "md5": /d' -e "s/^(    \"sha256\": \")[0-9a-f]*/\1$sha256/" \
        -e "s/^(    \"size\": )[0-9]+/\1$size/" "$PREFIX/conda-meta/${name%.conda}.json"
done <"$IN/conda/order"
# The history is a diary of dates, but conda needs the file in order to recognise a prefix.
cp -p "$WORK/history" "$PREFIX/conda-meta/history"
