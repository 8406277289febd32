# mindspore:cpu-latest, rendered by envbuild from its matrix and lock. Change those, not this file.
#
# `envbuild render cpu-latest --context DIR` writes it beside every input that it needs; then:
#     docker build --network none DIR
#
# Each layer has two stages. NAME-build installs at the real paths and leaves what changed in /out,
# with fixed owners and times. NAME adds that to the layers below it. envbuild builds one at a time,
# and points these arguments at the images that it already has.
ARG LAYER_BASE=base
ARG LAYER_PYTHON=python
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

# python 3.11.17: The interpreter, with pip.
#   _openmp_mutex=4.5, bzip2=1.0.8, ca-certificates=2026.10.18, ld_impl_linux-64=2.46.1, libexpat=2.8.5,
#   libffi=3.7.0, libgcc=16.2.0, libgomp=16.2.0, liblzma=5.8.3, libnsl=2.0.1, libpython=3.11.17,
#   libsqlite=3.54.1, libuuid=2.42.4, libxcrypt=4.4.38, libzlib=1.3.2, ncurses=6.6, openssl=3.6.5,
#   packaging=26.3, pip=26.2.1, python=3.11.17, readline=8.3, setuptools=84.0.0, tk=8.6.13, tzdata=2026c,
#   wheel=0.48.0, zstd=1.5.7
FROM ${LAYER_BASE} AS python-build
RUN --mount=type=bind,source=python,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-conda.sh \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_BASE} AS python
COPY --from=python-build /out/ /

# mindspore 2.10.0: The framework, for the CPU.
#   asttokens=3.0.2, astunparse=1.6.3, dill=0.4.1, libnuma1=2.0.16-1, mindspore=2.10.0, numpy=2.4.6,
#   pillow=13.0.0, protobuf=7.37.1, psutil=7.2.2, safetensors=0.8.0, scipy=1.17.1, six=1.17.0
FROM ${LAYER_PYTHON} AS mindspore-build
RUN --mount=type=bind,source=mindspore,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-debs.sh debs \
 && bash /envbuild/install-wheels.sh /envbuild/wheels \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_PYTHON} AS mindspore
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
LABEL envbuild.environment="cpu-latest"
LABEL org.opencontainers.image.title="mindspore:cpu-latest"
LABEL org.opencontainers.image.version="cpu-latest"
LABEL org.opencontainers.image.description="Python 3.11.17, MindSpore 2.10.0"
CMD ["/bin/bash"]
