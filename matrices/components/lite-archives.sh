#!/bin/bash
# Unpack Lite's release archives, each under its target's name.
mkdir -p "$MINDSPORE_LITE/archives"
for target in linux-x64 android-aarch64; do
    mkdir "$MINDSPORE_LITE/$target"
    tar -xf "$INPUTS/$target"/*.tar.gz -C "$MINDSPORE_LITE/$target" --strip-components=1 --no-same-owner
    # MindSpore's prepare_and_run.sh takes the archive itself, with -r.
    install -m 644 "$INPUTS/$target"/*.tar.gz "$MINDSPORE_LITE/archives"
    if [[ ! -e $MINDSPORE_LITE/$target/runtime/lib/libmindspore-lite-train.so ]]; then
        echo "the archive for $target has no training runtime" >&2
        exit 1
    fi
done
# The image must work under any user id, whatever modes the archives carry.
chmod -R a+rX "$MINDSPORE_LITE"

# The converter's libraries must not be on every program's path, and prepare_and_run.sh resets that path.
tools=$MINDSPORE_LITE/linux-x64/tools/converter
printf '#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s "$@"\n' "$tools/lib" "$tools/converter/converter_lite" \
    >/usr/local/bin/converter_lite
chmod 755 /usr/local/bin/converter_lite "$tools/converter/converter_lite"
