title: GMP
summary: Multiple-precision arithmetic, with its C++ library.
order: 15
package: conda gmp
reports: >-
  python -c "import ctypes as c;
  print(c.c_char_p.in_dll(c.CDLL('/opt/conda/lib/libgmp.so'), '__gmp_version').value.decode())"
requires: {python: "*"}
prune: [/opt/conda/share/info, /opt/conda/lib/libgmp*.a]
