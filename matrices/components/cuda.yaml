title: CUDA
summary: NVIDIA's runtime libraries, under /usr/local/cuda. The driver comes from the host.
order: 20
default: 11.1
virtual: {__cuda: "{version}"}
script: cuda-home.sh
env:
  CUDA_HOME: /usr/local/cuda
  CUDA_VERSION: "{version}"
  PATH: /usr/local/nvidia/bin:/usr/local/cuda/bin
  LD_LIBRARY_PATH: /usr/local/cuda/lib64:/usr/local/nvidia/lib:/usr/local/nvidia/lib64
  # NVIDIA's container runtime reads these three.
  NVIDIA_VISIBLE_DEVICES: all
  NVIDIA_DRIVER_CAPABILITIES: compute,utility
  NVIDIA_REQUIRE_CUDA: cuda>={version}
host_libraries: [libcuda.so.1, libnvidia-*]
stand_ins:
  # Lets programs load and use the CPU. In an image it would hide the real driver.
  driver:
    conda: cuda-driver-dev_linux-64=12.0
    take: {"*/stubs/libcuda.so": libcuda.so.1}
# The runtime does not tell its version without a driver, but its library's real name does.
reports: readlink -e /usr/local/cuda/lib64/libcudart.so | sed 's/.*\.so\.//' | cut -d. -f1,2
versions:
  - when: 9.2..11
    package: conda cudatoolkit
