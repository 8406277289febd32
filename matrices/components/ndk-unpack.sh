#!/bin/bash
# Unpack the NDK to the folder that ANDROID_NDK names.
unzip -q "$INPUTS"/archive/*.zip
mkdir -p "$DESTDIR$(dirname "$ANDROID_NDK")"
mv android-ndk-* "$DESTDIR$ANDROID_NDK"

# Some NDKs' clang is linked to libncurses.so.5 too, though it only asks whether the terminal has colours.
# libtinfo.so.5 has those functions. clang looks for libraries in its own lib64 folder.
llvm=$DESTDIR$ANDROID_NDK/toolchains/llvm/prebuilt/linux-x86_64
if ldd "$llvm/bin/clang++" 2>/dev/null | grep 'libncurses.so.5 => not found'; then
    mkdir -p "$llvm/lib64"
    ln -s /lib/x86_64-linux-gnu/libtinfo.so.5 "$llvm/lib64/libncurses.so.5"
fi

# A missing library shows here, in the build, and not in someone's first make.
"$llvm/bin/clang++" --version
