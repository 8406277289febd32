# pytorch:torch28, rendered by envbuild from its matrix and lock. Change those, not this file.
#
# `envbuild render torch28 --context DIR` writes it beside every input that it needs; then:
#     docker build --network none DIR
#
# Each layer has two stages. NAME-build installs at the real paths and leaves what changed in /out,
# with fixed owners and times. NAME adds that to the layers below it. envbuild builds one at a time,
# and points these arguments at the images that it already has.
ARG LAYER_BASE=base
ARG LAYER_PYTHON=python
ARG LAYER_PYTORCH=pytorch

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
#   libffi=3.7.0, libgcc=16.2.0, liblzma=5.8.3, libnsl=2.0.1, libpython=3.11.17, libsqlite=3.54.1,
#   libuuid=2.42.4, libxcrypt=4.4.38, libzlib=1.3.2, llvm-openmp=23.1.3, ncurses=6.6, openssl=3.6.5,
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

# pytorch 2.8.0: The framework, for the CPU.
#   cpython=3.11.17, filelock=4.2.0, fsspec=2026.9.0, gmp=6.3.0, gmpy2=2.3.2, jinja2=3.1.6,
#   libabseil=20250512.1, libblas=3.11.0, libcblas=3.11.0, libgfortran5=16.2.0, libgfortran=16.2.0,
#   liblapack=3.11.0, libopenblas=0.3.34, libprotobuf=6.31.1, libstdcxx=16.2.0, libtorch=2.8.0,
#   libuv=1.52.1, markupsafe=3.0.4, mpc=1.4.0, mpfr=4.2.2, mpmath=1.4.1, networkx=3.6.1, nomkl=1.0,
#   numpy=2.4.6, optree=0.20.0, pybind11-abi=4, pybind11-global=2.13.6, pybind11=2.13.6, python_abi=3.11,
#   pytorch=2.8.0, sleef=3.9.0, sympy=1.14.0, typing-extensions=4.16.0, typing_extensions=4.16.0
FROM ${LAYER_PYTHON} AS pytorch-build
RUN --mount=type=bind,source=pytorch,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-conda.sh \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_PYTHON} AS pytorch
COPY --from=pytorch-build /out/ /

# image: what depends on all the layers, which is the loader's cache, the variables and the lock.
FROM ${LAYER_PYTORCH} AS image-build
RUN --mount=type=bind,source=image,target=/envbuild \
    bash /envbuild/finish.sh

FROM ${LAYER_PYTORCH} AS image
COPY --from=image-build /out/ /
ENV PATH="/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
LABEL envbuild.environment="torch28"
LABEL org.opencontainers.image.title="pytorch:torch28"
LABEL org.opencontainers.image.version="torch28"
LABEL org.opencontainers.image.description="Python 3.11.17, PyTorch 2.8.0"
CMD ["/bin/bash"]
