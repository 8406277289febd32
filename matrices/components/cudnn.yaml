title: cuDNN
summary: NVIDIA's neural-network kernels.
order: 22
package: conda cudnn
script: cuda-home.sh
requires: {cuda: "*", python: "*"}
reports: >-
  python -c "import ctypes; v = ctypes.CDLL('libcudnn.so').cudnnGetVersion();
  s = 10000 if v >= 90000 else 1000; print(v // s, v % s // 100, v % 100, sep='.')"
prune: ["/opt/conda/lib/libcudnn*.a"]
