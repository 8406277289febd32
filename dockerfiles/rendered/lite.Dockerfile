# mindspore:lite, rendered by envbuild from its matrix and lock. Change those, not this file.
#
# `envbuild render lite --context DIR` writes it beside every input that it needs; then:
#     docker build --network none DIR
#
# Each layer has two stages. NAME-build installs at the real paths and leaves what changed in /out,
# with fixed owners and times. NAME adds that to the layers below it. envbuild builds one at a time,
# and points these arguments at the images that it already has.
ARG LAYER_BASE=base
ARG LAYER_PYTHON=python
ARG LAYER_MINDSPORE=mindspore
ARG LAYER_MINDSPORE_LITE=mindspore-lite

# base: Debian bookworm, bootstrapped from its locked packages.
FROM scratch AS base-seed
ADD base/rootfs.tar /

FROM scratch AS base-build
RUN --mount=type=bind,source=base/in,target=/envbuild --mount=type=bind,from=base-seed,target=/tmp/seed \
    ["/tmp/seed/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", \
     "--library-path", "/tmp/seed/usr/lib/x86_64-linux-gnu", "/tmp/seed/usr/bin/bash", "/envbuild/plant.sh"]

FROM scratch AS base
COPY --from=base-build /out/ /

# python 3.7.5: The interpreter, with pip.
#   _openmp_mutex=4.5, ca-certificates=2026.10.18, ld_impl_linux-64=2.46.1, libffi=3.3, libgcc-ng=16.2.0,
#   libgcc=16.2.0, libgomp=16.2.0, liblzma-devel=5.8.3, liblzma=5.8.3, libsqlite=3.46.0,
#   libstdcxx-ng=16.2.0, libstdcxx=16.2.0, libzlib=1.2.13, ncurses=6.6, openssl=1.1.1w, pip=24.0,
#   python=3.7.5, readline=8.3, setuptools=69.0.3, sqlite=3.46.0, tk=8.6.13, wheel=0.42.0,
#   xz-gpl-tools=5.8.3, xz-tools=5.8.3, xz=5.8.3, zlib=1.2.13
FROM ${LAYER_BASE} AS python-build
RUN --mount=type=bind,source=python,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-conda.sh \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_BASE} AS python
COPY --from=python-build /out/ /

# mindspore 2.0.0: The framework, for the CPU.
#   asttokens=2.2.1, astunparse=1.6.3, mindspore=2.0.0, numpy=1.21.6, packaging=23.1, pillow=9.5.0,
#   protobuf=4.23.4, psutil=5.9.5, scipy=1.7.3, six=1.16.0
FROM ${LAYER_PYTHON} AS mindspore-build
RUN --mount=type=bind,source=mindspore,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-wheels.sh /envbuild/wheels \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_PYTHON} AS mindspore
COPY --from=mindspore-build /out/ /

# mindspore-lite 2.0.0: The runtime for phones, for x86-64 and aarch64, with its converter, compilers and adb.
#   adb=1:29.0.6-28, android-libbase=1:29.0.6-28, android-libboringssl=13.0.0+r24-2,
#   android-libcutils=1:29.0.6-28, android-liblog=1:29.0.6-28, binutils-aarch64-linux-gnu=2.40-2,
#   binutils-common=2.40-2, binutils-x86-64-linux-gnu=2.40-2, binutils=2.40-2,
#   cpp-12-aarch64-linux-gnu=12.2.0-14cross1, cpp-12=12.2.0-14+deb12u1, cpp-aarch64-linux-gnu=4:12.2.0-3,
#   cpp=4:12.2.0-3, g++-12-aarch64-linux-gnu=12.2.0-14cross1, g++-12=12.2.0-14+deb12u1,
#   g++-aarch64-linux-gnu=4:12.2.0-3, g++=4:12.2.0-3, gcc-12-aarch64-linux-gnu-base=12.2.0-14cross1,
#   gcc-12-aarch64-linux-gnu=12.2.0-14cross1, gcc-12-cross-base=12.2.0-14cross1, gcc-12=12.2.0-14+deb12u1,
#   gcc-aarch64-linux-gnu=4:12.2.0-3, gcc=4:12.2.0-3, libasan8-arm64-cross=12.2.0-14cross1,
#   libasan8=12.2.0-14+deb12u1, libatomic1-arm64-cross=12.2.0-14cross1, libatomic1=12.2.0-14+deb12u1,
#   libbinutils=2.40-2, libbsd0=0.11.7-2, libc-dev-bin=2.36-9+deb12u14, libc6-arm64-cross=2.36-8cross1,
#   libc6-dev-arm64-cross=2.36-8cross1, libc6-dev=2.36-9+deb12u14, libcapstone4=4.0.2-5,
#   libcc1-0=12.2.0-14+deb12u1, libcom-err2=1.47.0-2+b2, libcrypt-dev=1:4.4.33-2, libctf-nobfd0=2.40-2,
#   libctf0=2.40-2, libgcc-12-dev-arm64-cross=12.2.0-14cross1, libgcc-12-dev=12.2.0-14+deb12u1,
#   libgcc-s1-arm64-cross=12.2.0-14cross1, libglib2.0-0=2.74.6-2+deb12u9,
#   libgomp1-arm64-cross=12.2.0-14cross1, libgomp1=12.2.0-14+deb12u1, libgprofng0=2.40-2,
#   libgssapi-krb5-2=1.20.1-2+deb12u5, libhwasan0-arm64-cross=12.2.0-14cross1, libisl23=0.25-1.1,
#   libitm1-arm64-cross=12.2.0-14cross1, libitm1=12.2.0-14+deb12u1, libjansson4=2.14-2,
#   libk5crypto3=1.20.1-2+deb12u5, libkeyutils1=1.6.3-2, libkrb5-3=1.20.1-2+deb12u5,
#   libkrb5support0=1.20.1-2+deb12u5, liblsan0-arm64-cross=12.2.0-14cross1, liblsan0=12.2.0-14+deb12u1,
#   libmpc3=1.3.1-1, libmpfr6=4.2.0-1, libnsl-dev=1.3.0-2, libnsl2=1.3.0-2, libnuma1=2.0.16-1,
#   libquadmath0=12.2.0-14+deb12u1, libstdc++-12-dev-arm64-cross=12.2.0-14cross1,
#   libstdc++-12-dev=12.2.0-14+deb12u1, libstdc++6-arm64-cross=12.2.0-14cross1, libtirpc-common=1.3.3+ds-1,
#   libtirpc-dev=1.3.3+ds-1, libtirpc3=1.3.3+ds-1, libtsan2-arm64-cross=12.2.0-14cross1,
#   libtsan2=12.2.0-14+deb12u1, libubsan1-arm64-cross=12.2.0-14cross1, libubsan1=12.2.0-14+deb12u1,
#   liburing2=2.3-3, libusb-1.0-0=2:1.0.26-1, linux-libc-dev-arm64-cross=6.1.4-1cross1,
#   linux-libc-dev=6.1.176-1, make=4.3-4.1, mindspore-lite=2.0.0, qemu-user=1:7.2+dfsg-7+deb12u18+b3,
#   rpcsvc-proto=1.4.3-1
FROM ${LAYER_MINDSPORE} AS mindspore-lite-build
ENV PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
ENV MINDSPORE_LITE="/opt/mindspore-lite"
ENV VERSION="2.0.0"
RUN --mount=type=bind,source=mindspore-lite,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-debs.sh debs \
 && bash /envbuild/install-wheels.sh /envbuild/wheels \
 && bash /envbuild/run-script.sh script \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_MINDSPORE} AS mindspore-lite
COPY --from=mindspore-lite-build /out/ /

# image: what depends on all the layers, which is the loader's cache, the variables and the lock.
FROM ${LAYER_MINDSPORE_LITE} AS image-build
RUN --mount=type=bind,source=image,target=/envbuild \
    bash /envbuild/finish.sh

FROM ${LAYER_MINDSPORE_LITE} AS image
COPY --from=image-build /out/ /
ENV PATH="/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
ENV MINDSPORE_LITE="/opt/mindspore-lite"
LABEL envbuild.environment="lite"
LABEL org.opencontainers.image.title="mindspore:lite"
LABEL org.opencontainers.image.version="lite"
LABEL org.opencontainers.image.description="Python 3.7.5, MindSpore 2.0.0, MindSpore Lite 2.0.0"
CMD ["/bin/bash"]
