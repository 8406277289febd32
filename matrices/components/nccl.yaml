title: NCCL
summary: Collective operations between GPUs.
order: 24
package: conda nccl
script: cuda-home.sh
requires: {cuda: "*", python: "*"}
reports: >-
  python -c "import ctypes as c; n = c.c_int(); c.CDLL('libnccl.so.2').ncclGetVersion(c.byref(n)); v = n.value;
  s = 10000 if v >= 20000 else 1000; print(v // s, v % s // 100, v % 100, sep='.')"
prune: ["/opt/conda/lib/libnccl*.a"]
