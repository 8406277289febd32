title: nvcc
summary: NVIDIA's compiler and the CUDA headers, with a host compiler that it accepts.
order: 26
package: conda cuda-nvcc-impl
conda: [cuda-libraries-dev]
# Every CUDA 12 accepts GCC 12, and the early ones accept nothing newer.
apt: [g++-12, g++]
env: {NVCC_PREPEND_FLAGS: -ccbin=g++-12}
script: cuda-split-home.sh
requires:
  cuda:
    allow: 12
    use: 12.4
    same: 2
    why: conda-forge has nvcc only from CUDA 12 on, and each nvcc is for its own release
reports: nvcc --version | sed -n 's/.*, V//p'
checks:
  - name: nvcc
    run: bash /envbuild/checks/nvcc.sh
    files: &programs [../checks/nvcc.sh, ../checks/saxpy.cu]
  - name: nvcc-gpu
    run: bash /envbuild/checks/nvcc.sh run
    files: *programs
    gpus: 1
