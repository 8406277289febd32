# pytorch:torch25-gpu, rendered by envbuild from its matrix and lock. Change those, not this file.
#
# `envbuild render torch25-gpu --context DIR` writes it beside every input that it needs; then:
#     docker build --network none DIR
#
# Each layer has two stages. NAME-build installs at the real paths and leaves what changed in /out,
# with fixed owners and times. NAME adds that to the layers below it. envbuild builds one at a time,
# and points these arguments at the images that it already has.
ARG LAYER_BASE=base
ARG LAYER_PYTHON=python
ARG LAYER_PYTORCH_GPU=pytorch-gpu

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

# pytorch-gpu 2.5.1: The framework, for NVIDIA GPUs. Its wheel brings the CUDA libraries that it was built for.
#   filelock=3.16.1, fsspec=2024.10.0, jinja2=3.1.4, markupsafe=3.0.2, mpmath=1.3.0, networkx=3.4.2,
#   numpy=2.1.3, nvidia-cublas-cu12=12.4.5.8, nvidia-cuda-cupti-cu12=12.4.127,
#   nvidia-cuda-nvrtc-cu12=12.4.127, nvidia-cuda-runtime-cu12=12.4.127, nvidia-cudnn-cu12=9.1.0.70,
#   nvidia-cufft-cu12=11.2.1.3, nvidia-curand-cu12=10.3.5.147, nvidia-cusolver-cu12=11.6.1.9,
#   nvidia-cusparse-cu12=12.3.1.170, nvidia-nccl-cu12=2.21.5, nvidia-nvjitlink-cu12=12.4.127,
#   nvidia-nvtx-cu12=12.4.127, sympy=1.13.1, torch=2.5.1, triton=3.1.0, typing-extensions=4.12.2
FROM ${LAYER_PYTHON} AS pytorch-gpu-build
RUN --mount=type=bind,source=pytorch-gpu,target=/envbuild \
    bash /envbuild/begin.sh \
 && bash /envbuild/install-wheels.sh /envbuild/wheels \
 && bash /envbuild/collect.sh \
 && bash /envbuild/export.sh

FROM ${LAYER_PYTHON} AS pytorch-gpu
COPY --from=pytorch-gpu-build /out/ /

# image: what depends on all the layers, which is the loader's cache, the variables and the lock.
FROM ${LAYER_PYTORCH_GPU} AS image-build
RUN --mount=type=bind,source=image,target=/envbuild \
    bash /envbuild/finish.sh

FROM ${LAYER_PYTORCH_GPU} AS image
COPY --from=image-build /out/ /
ENV PATH="/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV LANG="C.UTF-8"
ENV NVIDIA_VISIBLE_DEVICES="all"
ENV NVIDIA_DRIVER_CAPABILITIES="compute,utility"
LABEL envbuild.environment="torch25-gpu"
LABEL org.opencontainers.image.title="pytorch:torch25-gpu"
LABEL org.opencontainers.image.version="torch25-gpu"
LABEL org.opencontainers.image.description="Python 3.11.17, PyTorch 2.5.1"
CMD ["/bin/bash"]
