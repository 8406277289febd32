version: 1
name: mindspore

defaults:
  components: {python: 3.7.5, gmp: 6.1.2}

environments:
  cpu:
    # PyPI as it stood then. Today's protobuf cannot load this release.
    as_of: 2020-11-20
    components: {mindspore: 1.0.0}

  gpu-cuda101:
    as_of: 2020-11-20
    components:
      cuda: 10.1
      cudnn: 7.6.5
      nccl: 2.7
      ucx: 1.9.0
      openmpi: 4.1.2
      mindspore-gpu: 1.0.1
