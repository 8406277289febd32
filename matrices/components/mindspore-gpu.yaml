title: MindSpore
summary: The framework, for NVIDIA GPUs.
order: 50
default: 1.0.1
package: pip mindspore-gpu
reports: python -c "import mindspore; print(mindspore.__version__)"
requires:
  gmp: {use: 6.1.2}
  openmpi: {allow: 4, use: 4.1.2, why: its wheel links libmpi.so.40}
# Upstream asks for 5.3, and its kernels are compiled for no less.
host: {gpu: {capability: 5.3..}}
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
  - &lenet
    name: lenet
    # OpenMP's threads otherwise spin, which on a busy machine turns seconds into minutes.
    run: OMP_WAIT_POLICY=passive python /envbuild/checks/lenet.py --device CPU --data /envbuild/inputs/data
    files: *programs
    timeout: 1200
    inputs:
      data: {apt: dataset-fashion-mnist, take: {"*-ubyte.gz": .}}
  - name: tensor-add-gpu
    run: python /envbuild/checks/tensor_add.py --device GPU
    files: *programs
    gpus: 1
  - <<: *lenet
    name: lenet-gpu
    run: python /envbuild/checks/lenet.py --device GPU --data /envbuild/inputs/data
    gpus: 1
  - name: nccl-allreduce
    run: python /envbuild/checks/nccl_allreduce.py
    files:
      - ../checks/report.py
      - ../checks/framework.py
      - ../checks/mpi_job.py
      - ../checks/nccl_rank.py
      - ../checks/nccl_allreduce.py
    gpus: 1
# A wheel's metadata does not say which CUDA it needs. These come from the wheels' ELF headers.
versions:
  - when: 1.0..1.2
    requires:
      python: {allow: 3.7, use: 3.7.5}
      cuda: {allow: 10.1, why: "PyPI's {version} wheel is built for CUDA 10.1"}
      cudnn: {allow: 7.6, use: 7.6.5}
      nccl: {allow: 2, use: 2.7}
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
  - when: 1.3..1.4
    # For its data set cache server.
    apt: [libnuma1]
    requires: &cuda11
      python: {allow: 3.7, use: 3.7.5}
      cuda: {allow: 11.1, why: "PyPI's {version} wheel is built for CUDA 11.1"}
      cudnn: {allow: 8, use: 8.1}
      nccl: {allow: 2, use: 2.11}
  - when: 1.5..1.10
    apt: [libnuma1]
    requires:
      <<: *cuda11
      python: {allow: 3.7..3.9, use: 3.7.5}
