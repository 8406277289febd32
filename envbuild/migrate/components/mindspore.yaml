versions:
  - when: 1.0..1.2
    requires:
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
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
    apt: [libnuma1]
    requires:
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
    inputs:
      wheel:
        url: https://ms-release.obs.cn-north-4.myhuaweicloud.com/1.3.0/MindSpore/cpu/x86_64/mindspore-1.3.0-cp37-cp37m-linux_x86_64.whl
        sha256: aa4cad883dcad7aaa0fa1d3522cd7acd0edac41fee001a18152228095b027b9e
        install: true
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
    requires:
      python: {allow: 3.7..3.9, use: 3.7.5}
      gmp: {use: 6.1.2}
  - when: 2.0..2.2
    requires:
      python: {allow: 3.7..3.9, use: 3.9}
    prune: &plugins
      - "*/mindspore/lib/plugin/gpu*"
      - "*/mindspore/lib/plugin/ascend"
      - "*/mindspore/lib/plugin/libmindspore_gpu*"
      - "*/mindspore/lib/plugin/libmindspore_*ascend*"
      - "*/mindspore/lib/libmindspore_ge_backend.so"
    optional_libraries: &mpi [/opt/conda/*/mindspore/lib/libmpi_*.so]
  - &recent
    when: 2.3..2.9
    requires:
      python: {allow: 3.8.., use: 3.11}
    prune: *plugins
    optional_libraries: *mpi
    apt: [libnuma1]
  - <<: *recent
    when: 2.10..
    env: {DNNL_MAX_CPU_ISA: AVX2}
