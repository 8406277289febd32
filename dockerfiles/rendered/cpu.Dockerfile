# mindspore:cpu, rendered by envbuild from its matrix and lock. Change those, not this file.
#
# `envbuild render cpu --context DIR` writes it beside every input that it needs; then:
#     docker build --network none DIR
#
# Each layer has two stages. NAME-build installs at the real paths and leaves what changed in /out,
# with fixed owners and times. NAME adds that to the layers below it. envbuild builds one at a time,
# and points these arguments at the images that it already has.
ARG LAYER_BASE=base
ARG LAYER_PYTHON=python
ARG LAYER_GMP=gmp
ARG LAYER_MINDSPORE=mindspore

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

# gmp 6.1.2: Multiple-precision arithmetic, with its C++ library.
#   gmp=6.1.2
FROM ${LAYER_PYTHON} AS gmp-build
RUN --mount=type=bind,source=gmp,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-conda.sh \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_PYTHON} AS gmp
COPY --from=gmp-build /out/ /

# mindspore 1.0.0: The framework, for the CPU.
#   asttokens=2.0.4, astunparse=1.6.3, cffi=1.14.3, decorator=4.4.2, easydict=1.9, mindspore=1.0.0,
#   mpmath=1.1.0, numpy=1.19.4, packaging=20.4, pillow=8.0.1, protobuf=3.14.0, pycparser=2.20,
#   pyparsing=2.4.7, scipy=1.3.3, six=1.15.0, sympy=1.6.2
FROM ${LAYER_GMP} AS mindspore-build
ENV PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
ENV DNNL_MAX_CPU_ISA="AVX2"
ENV VERSION="1.0.0"
RUN --mount=type=bind,source=mindspore,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-wheels.sh /envbuild/wheels \
 && bash /envbuild/build-wheels.sh \
 && bash /envbuild/install-wheels.sh /tmp/envbuild/wheels \
 && bash /envbuild/check-built.sh \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_GMP} AS mindspore
COPY --from=mindspore-build /out/ /

# image: what depends on all the layers, which is the loader's cache, the variables and the lock.
FROM ${LAYER_MINDSPORE} AS image-build
RUN --mount=type=bind,source=image,target=/envbuild \
    bash /envbuild/finish.sh

FROM ${LAYER_MINDSPORE} AS image
COPY --from=image-build /out/ /
ENV PATH="/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
ENV DNNL_MAX_CPU_ISA="AVX2"
LABEL envbuild.environment="cpu"
LABEL org.opencontainers.image.title="mindspore:cpu"
LABEL org.opencontainers.image.version="cpu"
LABEL org.opencontainers.image.description="Python 3.7.5, GMP 6.1.2, MindSpore 1.0.0"
CMD ["/bin/bash"]
