lacks:
  1.0..1.2: nvcc-shim, without which casts, comparisons and Tile stop on a GPU
versions:
  - when: 1.0..1.2
    using: {cuda: 10.1}
    requires:
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
      cudnn: {allow: 7.6, use: 7.6.5}
      nccl: {allow: 2, use: 2.7}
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
  - &cuda11
    when: 1.3..1.4
    using: {cuda: 11.1}
    apt: [libnuma1]
    requires: &libraries
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
      cudnn: {allow: 8, use: 8.1}
      nccl: {allow: 2, use: 2.11}
  - <<: *cuda11
    when: 1.5..1.10
    requires:
      <<: *libraries
      python: {allow: 3.7..3.9, use: 3.7.5}
