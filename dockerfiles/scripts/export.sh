#!/bin/bash
# Make /out the same on every build: no leftovers, one owner, fixed times and hash-based bytecode.
# shellcheck source=common.sh
. /envbuild/common.sh

# One walk drops what the component prunes, and bytecode, which installers stamp with times.
unwanted=(-name __pycache__) spared=()
if [ -f "$IN/prune" ]; then
    while IFS= read -r pattern; do
        case $pattern in
        '!'*) spared+=(! -path "/out${pattern#!}") ;;
        *) unwanted+=(-o -path "/out$pattern") ;;
        esac
    done <"$IN/prune"
fi
find /out \( "${unwanted[@]}" \) "${spared[@]}" -prune -print0 | xargs -0r rm -rf

if [ -d "/out$PREFIX" ]; then
    if [ -f "$IN/strip.pl" ]; then
        find "/out$PREFIX" -type f -size +16k \( -name '*.so*' -o -perm -u+x \) -exec perl "$IN/strip.pl" {} +
    fi
    if [ -x "$PREFIX/bin/python3" ] && [ -d "/out$PREFIX/lib" ]; then
        # What an interpreter compiled before can change its output, so batches are fixed and each gets a new one.
        find "/out$PREFIX/lib" -path "/out$PREFIX/lib/python3*/*.py" -type f -print0 | LC_ALL=C sort -z |
            xargs -0r -n 100 -P "$(nproc)" "$PREFIX/bin/python3" -S -W ignore "$IN/bytecode.py"
    fi
    find "/out$PREFIX" ! -type l ! -perm -o+r -exec chmod a+rX {} +
    # Wheels cannot hold links, so they ship copies. An old base image has no program to join them.
    if command -v hardlink >/dev/null; then
        hardlink --quiet --ignore-time --ignore-owner --minimum-size 65536 "/out$PREFIX"
    fi
fi

# Without privileges a build has no other owner, and a setgid bit would then mean root's group.
# fakeroot leaves every file writable by its owner, so builds with privileges do the same.
find /out \( ! -uid 0 -o ! -gid 0 \) -exec chown -h 0:0 {} + , \
    ! -type l \( -perm /6000 -o ! -perm -u+rw \) -exec chmod u+rw,ug-s {} +
find /out -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
if [ -f "$WORK/replaced" ]; then
    # A file that this layer made itself has today's time, which must not get into the image.
    perl -0 -ne '
        chomp;
        my ($time, $path) = split / /, $_, 2;
        next if $time > $ENV{SOURCE_DATE_EPOCH} + 1000 or $time < $ENV{SOURCE_DATE_EPOCH} or -l "/out$path";
        utime $time + 1, $time + 1, "/out$path"' "$WORK/replaced"
fi
