title: MindSpore
summary: The framework, for the CPU.
order: 50
package: pip mindspore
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
    run: python /envbuild/checks/lenet.py --device CPU --data /envbuild/inputs/data
    files: *programs
    timeout: 1200
    inputs:
      data: {apt: dataset-fashion-mnist, take: {"*-ubyte.gz": .}}
versions:
  - when: 1.0..1.2
    requires:
      python: {allow: 3.7, use: 3.7.5}
      gmp: {use: 6.1.2}
    # With AVX-512 on an AMD processor, its oneDNN 1.5 stops with "x2APIC is not supported".
    env: {DNNL_MAX_CPU_ISA: AVX2}
    prune:
      - /opt/conda/lib/python*/site-packages/numpy/*/tests
      - /opt/conda/lib/python*/site-packages/s[cy]*py/*/tests
      - /opt/conda/lib/python*/site-packages/mindspore/lib/*.a
