#!/bin/bash
# Compile OpenMPI from its release archive against conda's UCX, and install it under $DESTDIR/usr/local.
work=$PWD
mkdir -p "$work/source" "$work/fixed"
tar -xf "$INPUTS"/source/* -C "$work/source" --strip-components=1 --no-same-owner

# OpenMPI writes the time and the host of its build into its programs, and 4.0 ignores SOURCE_DATE_EPOCH.
printf '#!/bin/sh\nexec /bin/date --utc --date=@%s "$@"\n' "$SOURCE_DATE_EPOCH" > "$work/fixed/date"
printf '#!/bin/sh\necho envbuild\n' > "$work/fixed/hostname"
chmod +x "$work"/fixed/*
export PATH="$work/fixed:$PATH" USER=root HOSTNAME=envbuild

cd "$work/source" || exit
options=(
    --prefix=/usr/local
    --with-ucx=/opt/conda
    # UCX drives InfiniBand. OpenMPI's own two drivers for it are obsolete or tied to one UCX release.
    --without-verbs
    --enable-mca-no-build=btl-uct
    # Its own copies, so that the image needs no library that only the build had.
    --with-hwloc=internal
    --with-libevent=internal
    --with-pmix=internal
    # orted is then found on the other hosts whatever PATH ssh gives.
    --enable-mpirun-prefix-by-default
    --disable-mpi-fortran
    --disable-oshmem
    --disable-dependency-tracking
)
# -fcommon was GCC's default when 4.0 was written.
./configure "${options[@]}" CFLAGS="-O2 -fcommon"
make -j"$(nproc)"
make install-strip DESTDIR="$DESTDIR"

# configure drops a component that it cannot build, and still succeeds.
if [[ ! -e $DESTDIR/usr/local/lib/openmpi/mca_pml_ucx.so ]]; then
    echo "OpenMPI was built without its UCX component; see the lines on UCX from configure" >&2
    exit 1
fi
find "$DESTDIR" -name '*.la' -delete
rm -rf "$DESTDIR/usr/local/share/man"
