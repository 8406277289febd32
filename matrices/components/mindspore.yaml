title: MindSpore
summary: The framework, for the CPU.
order: 50
conflicts: [mindspore-gpu]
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
versions:
  - when: 1.0..1.2
    package: pip mindspore
    requires:
      python: {allow: 3.7, use: 3.7.5}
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
  - when: 1.3.0
    # For its data set cache server.
    apt: [libnuma1]
    requires:
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
    inputs:
      wheel:
        url: https://ms-release.obs.cn-north-4.myhuaweicloud.com/1.3.0/MindSpore/cpu/x86_64/mindspore-1.3.0-cp37-cp37m-linux_x86_64.whl
        sha256: aa4cad883dcad7aaa0fa1d3522cd7acd0edac41fee001a18152228095b027b9e
        install: true
    # A wheel from a URL comes without its requirements. These are those of the same release's GPU wheel.
    pip:
      - asttokens>=1.1.13
      - astunparse>=1.6.3
      - cffi>=1.12.3
      - decorator>=4.4.0
      - numpy>=1.17.0
      - packaging>=20.0
      - pillow>=6.2.0
      - protobuf>=3.13.0
      - psutil>=5.6.1
      - scipy>=1.5.2
  - when: 1.4..1.10
    apt: [libnuma1]
    package: pip mindspore
    requires:
      python: {allow: 3.7..3.9, use: 3.7.5}
      gmp: {use: 6.1.2}
  - when: 2.0..2.2
    package: pip mindspore
    requires:
      python: {allow: 3.7..3.9, use: 3.9}
    # One wheel serves every device. The plugins for GPUs and Ascend are most of it.
    prune: &plugins
      - "*/mindspore/lib/plugin/gpu*"
      - "*/mindspore/lib/plugin/ascend"
      - "*/mindspore/lib/plugin/libmindspore_gpu*"
      - "*/mindspore/lib/plugin/libmindspore_*ascend*"
      - "*/mindspore/lib/libmindspore_ge_backend.so"
    # Loaded only by jobs that mpirun starts.
    optional_libraries: &mpi [/opt/conda/*/mindspore/lib/libmpi_*.so]
  - &recent
    when: 2.3..2.9
    package: pip mindspore
    requires:
      python: {allow: 3.8.., use: 3.11}
    prune: *plugins
    optional_libraries: *mpi
    apt: [libnuma1]
  - <<: *recent
    when: 2.10..
    # With AVX-512, its oneDNN falls back to plain loops for convolutions, and LeNet trains many times slower.
    env: {DNNL_MAX_CPU_ISA: AVX2}
