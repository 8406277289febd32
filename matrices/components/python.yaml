title: Python
summary: The interpreter, with pip.
order: 10
default: 3.11
package: conda python
conda: [pip, setuptools, wheel]
reports: python -c "import platform; print(platform.python_version())"
# Tk needs an X server's libraries, which `apt: [libx11-6]` adds.
optional_libraries: [/opt/conda/bin/wish*, /opt/conda/lib/libtk*, /opt/conda/lib/*/lib-dynload/_tkinter*]
strip: true
prune:
  # Of 2,900 terminals, those that are still in use.
  - /opt/conda/share/terminfo/*/*
  - "!*/terminfo/*/alacritty"
  - "!*/terminfo/*/ansi"
  - "!*/terminfo/*/dumb"
  - "!*/terminfo/*/foot"
  - "!*/terminfo/*/ghostty"
  - "!*/terminfo/*/kitty"
  - "!*/terminfo/*/konsole*"
  - "!*/terminfo/*/linux"
  - "!*/terminfo/*/ms-terminal"
  - "!*/terminfo/*/putty*"
  - "!*/terminfo/*/rxvt*"
  - "!*/terminfo/*/screen*"
  - "!*/terminfo/*/st-*"
  - "!*/terminfo/*/tmux*"
  - "!*/terminfo/*/vt[12]??"
  - "!*/terminfo/*/vte*"
  - "!*/terminfo/*/wezterm"
  - "!*/terminfo/*/xterm*"
  - /opt/conda/share/doc/*/*
  - "!/opt/conda/share/doc/*/COPYING*"
  - "!/opt/conda/share/doc/*/LICEN[CS]E*"
  # Tcl's extensions, with its own copy of SQLite. Python uses none of them.
  - /opt/conda/lib/itcl[0-9]*
  - /opt/conda/lib/tdbc*
  - /opt/conda/lib/thread[0-9]*
  - /opt/conda/lib/sqlite3.*
  - /opt/conda/bin/sqlite3_analyzer
  - /opt/conda/share/locale
  # Without it, extensions link through the system's ld. An old one of conda's cannot read Debian's C library.
  - /opt/conda/compiler_compat/ld
  - /opt/conda/lib/libffi.a
  - /opt/conda/lib/libncurses*.a
  - /opt/conda/lib/python*.*/test
  - /opt/conda/lib/python*.*/tests
  # An editor and demonstrations that need a screen.
  - /opt/conda/bin/idle3*
  - /opt/conda/lib/python*.*/idlelib
  - /opt/conda/lib/python*.*/turtledemo
  - /opt/conda/lib/libpython*.a
  - /opt/conda/lib/python*/config-*/libpython*.a
  - /opt/conda/share/man
  - /opt/conda/share/info
  - /opt/conda/lib/tk*/demos
  - /opt/conda/man
