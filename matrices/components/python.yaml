title: Python
summary: The interpreter, with pip.
order: 10
default: 3.11
package: conda python
conda: [pip, setuptools, wheel]
reports: python -c "import platform; print(platform.python_version())"
# Tk needs an X server's libraries, which `apt: [libx11-6]` adds.
optional_libraries: [/opt/conda/bin/wish*, /opt/conda/lib/libtk*, /opt/conda/lib/*/lib-dynload/_tkinter*]
# Debian's descriptions of terminals serve in place of conda's 2,900 files. `apt: [ncurses-term]` adds rare ones.
env: {TERMINFO_DIRS: "/etc/terminfo:/lib/terminfo:/usr/share/terminfo"}
strip: true
prune:
  - /opt/conda/share/terminfo
  - /opt/conda/lib/terminfo
  - /opt/conda/share/locale
  # Without it, extensions link through the system's ld. An old one of conda's cannot read Debian's C library.
  - /opt/conda/compiler_compat/ld
  - /opt/conda/lib/libffi.a
  - /opt/conda/lib/libncurses*.a
  - /opt/conda/lib/python*.*/test
  - /opt/conda/lib/python*.*/tests
  - /opt/conda/lib/python*.*/idlelib/idle_test
  - /opt/conda/lib/libpython*.a
  - /opt/conda/lib/python*/config-*/libpython*.a
  - /opt/conda/share/man
  - /opt/conda/share/info
  - /opt/conda/lib/tk*/demos
  - /opt/conda/man
