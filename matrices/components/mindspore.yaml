title: MindSpore
summary: The framework, for the CPU.
order: 50
platforms: [linux/amd64, linux/arm64]
conflicts: [mindspore-gpu]
package: pip mindspore
reports: python -c "import mindspore; print(mindspore.__version__)"
checks:
  - name: tensor-add
    run: python /envbuild/checks/tensor_add.py --device CPU
    files: &programs
      - ../checks/report.py
      - ../checks/framework.py
      - ../checks/mnist.py
      - ../checks/tensor_add.py
      - ../checks/lenet_model.py
      - ../checks/lenet.py
  - name: lenet
    # OpenMP's threads otherwise spin, which on a busy machine turns seconds into minutes.
    run: OMP_WAIT_POLICY=passive python /envbuild/checks/lenet.py --device CPU --data /envbuild/inputs/data
    files: *programs
    timeout: 1200
    inputs:
      data: {apt: dataset-fashion-mnist, take: {"*-ubyte.gz": .}}
releases:
  table: releases/mindspore.csv
  root: https://ms-release.obs.cn-north-4.myhuaweicloud.com/
  # From setup.py at each release's tag. The python component brings setuptools and wheel.
  requirements:
    asttokens>=1.1.13: ..1.5
    asttokens>=2.0.0: 1.6..1.8
    asttokens>=2.0.4: 1.9..
    astunparse>=1.3: 1.8
    astunparse>=1.6.3: [..1.4, 1.9..]
    cffi>=1.13.2: ..1.1
    cffi>=1.12.3: 1.2..1.4
    decorator>=4.4.0: ..1.4
    dill>=0.3.7: 2.5..
    easydict>=1.9: ..1.2
    numpy>=1.17.0: [1.0, 1.2..2.2]
    numpy>=1.17.0,<=1.17.5: 1.1
    numpy>=1.20.0,<2.0.0: 2.3..
    packaging>=20.0: "*"
    pillow>=6.2.0: "*"
    protobuf>=3.8.0: ..1.2
    protobuf>=3.13.0: 1.3..
    psutil>=5.6.1: 1.2..
    safetensors>=0.4.0: 2.4..
    scipy==1.3.3: 1.0
    scipy>=1.5.3: 1.1
    scipy>=1.5.2: 1.2..1.10
    scipy>=1.5.4: 2.0..
    sympy>=1.4: ..1.2
# The wheels give these packages no upper bound.
pip_limits:
  # It refuses the wheel's generated code: "Descriptors cannot not be created directly".
  protobuf<3.21: ..1.10
  # It removed np.float and np.int, which the code for summaries, distributions and images uses.
  numpy<1.24: ..2.2
  # It removed Image.ANTIALIAS, which mindspore.dataset.vision reads when it is imported.
  pillow<10: ..2.0
conda_limits:
  # The wheels link libssl.so.1.1, which Python 3.7.5 brings and the later builds of Python do not.
  openssl<3: ..1.2
versions:
  - &first
    when: 1.0
    # The numpy and scipy that 1.0 and 1.1 ask for have no wheels for Arm.
    platforms: linux/amd64
    requires: &old
      python: {use: 3.7.5}
      gmp: {use: 6.1.2}
    # With AVX-512 on an AMD processor, its oneDNN 1.5 stops with "x2APIC is not supported".
    env: {DNNL_MAX_CPU_ISA: AVX2}
    strip: true
    prune:
      - /opt/conda/lib/python*/site-packages/numpy/*/tests
      - /opt/conda/lib/python*/site-packages/s[cy]*py/*/tests
      - /opt/conda/lib/python*/site-packages/mpmath/tests
      - /opt/conda/lib/python*/site-packages/numpy/tests
      - /opt/conda/lib/python*/site-packages/sympy/*benchmarks
      - /opt/conda/lib/python*/site-packages/sympy/*/test-examples
      - /opt/conda/lib/python*/site-packages/mindspore/lib/*.a
  - <<: *first
    when: 1.1
    # For its data set cache server.
    apt: &numa [libnuma1]
    script: mindspore-cache-programs.sh
  - <<: *first
    when: 1.2
    platforms: [linux/amd64, linux/arm64]
    apt: *numa
  - when: 1.3..1.10
    apt: *numa
    requires: *old
  - when: 2.0
    requires:
      python: {use: 3.9}
    # One wheel serves every device. The plugins for GPUs and Ascend are most of it.
    prune: &plugins
      - "*/mindspore/lib/plugin/gpu*"
      - "*/mindspore/lib/plugin/ascend"
      - "*/mindspore/lib/plugin/libmindspore_gpu*"
      - "*/mindspore/lib/plugin/libmindspore_*ascend*"
      - "*/mindspore/lib/libmindspore_ge_backend.so"
    optional_libraries:
      # Loaded only by jobs that mpirun starts.
      - &mpi /opt/conda/*/mindspore/lib/libmpi_*.so
      # It needs `apt: [libnuma1]`.
      - /opt/conda/*/mindspore/bin/cache_server
  - when: 2.1..2.2
    requires:
      python: {use: 3.9}
    prune: *plugins
    optional_libraries: *mpi
    apt: *numa
  - &recent
    when: 2.3..2.9
    requires:
      python: {allow: 3.8.., use: 3.11}
    prune: *plugins
    optional_libraries: *mpi
    apt: *numa
  - <<: *recent
    when: 2.10..
    # With AVX-512, its oneDNN falls back to plain loops for convolutions, and LeNet trains many times slower.
    env: {DNNL_MAX_CPU_ISA: AVX2}
