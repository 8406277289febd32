#!/bin/bash
# Unpack the NDK to the folder that ANDROID_NDK names.
unzip -q "$INPUTS"/archive/*.zip
mkdir -p "$DESTDIR$(dirname "$ANDROID_NDK")"
mv android-ndk-* "$DESTDIR$ANDROID_NDK"

compiler=$DESTDIR$ANDROID_NDK/toolchains/llvm/prebuilt/linux-x86_64/bin/clang++
# A missing library shows here, in the build, and not in someone's first make.
"$compiler" --version
