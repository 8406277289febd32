# What to make of the names in dependency files, Dockerfiles and READMEs. Each list holds patterns.

# The name on PyPI of a package that conda calls something else.
pypi_names:
  matplotlib-base: matplotlib
  msgpack-python: msgpack
  opencv: opencv-python
  py-opencv: opencv-python
  pytables: tables
  python-graphviz: graphviz
  pytorch: torch
  pytorch-cpu: torch
  pytorch-gpu: torch

# Modules that people list for pip in place of their packages.
module_names: {cv2: opencv-python, pil: pillow, skimage: scikit-image, sklearn: scikit-learn, yaml: pyyaml}

# Made for macOS or Windows.
foreign_packages: [
  appnope, appscript, "cctools*", "clang_osx*", comtypes, "console_shortcut", gnureadline, "icc_rt", "ld64*", libcxx,
  libcxxabi, "m2-*", "m2w64-*", menuinst, msys2-conda-epoch, powershell_shortcut, "pyobjc*", pypiwin32, "pyreadline*",
  python.app, "pywin32*", pywinpty, tapi, tensorflow-macos, tensorflow-metal, ucrt, vc, "vc14*", "vs20*",
  win-inet-pton, win-unicode-console, win32-setctime, wincertstore, windows-curses, winpty, xlwings,
]

# `pip freeze` lists these on Ubuntu or inside conda, but pip did not install them.
not_from_pip: [
  "anaconda*", apturl, brlapi, clyent, command-not-found, conda, "conda-*", "cudatoolkit*", cudnn, cupshelpers,
  defer, distro-info, language-selector, louis, "mkl-fft", "mkl-random", mkl-service, navigator-updater,
  pkg-resources, pycups, pygobject, python-apt, ruamel-yaml-conda, screen-resolution-extra, ssh-import-id,
  systemd-python, "ubuntu-*", ufw, unattended-upgrades, usb-creator, xkit,
]

# What conda installs beneath Python. An export pins them as its own channel built them.
conda_runtime: [
  "_*", blas, bzip2, ca-certificates, expat, "intel-openmp", "ld_impl_*", "libblas", libcblas, libedit, libexpat, libffi,
  "libgcc*", "libgfortran*", libgomp, liblapack, libnsl, "libopenblas*", libsqlite, "libstdcxx*", libuuid, libxcrypt,
  libzlib, llvm-openmp, mkl, "mkl_*", mkl-service, ncurses, numpy-base, openssl, python_abi, pytorch-mutex, readline,
  sqlite, tk, tzdata, xz, zlib,
]

# Instructions install these to set an environment up, and the code does not need them.
installers: [conda, mamba, pip, pipenv, poetry, pre-commit, setuptools, twine, uv, "virtualenv*", wheel]

# Debian packages that instructions list, but that envbuild's components and tools replace.
apt_replaced: [
  apt-transport-https, apt-utils, ca-certificates, "cuda*", "docker*", emacs, "gnupg*", htop, "libcudnn*", "libnccl*",
  "libpython*", "linux-*", nano, "nvidia-*", "python*", software-properties-common, sudo, tmux, vim, virtualenv,
]

# Compiling these takes many minutes, so a near version with a wheel is tried first.
slow_builds: [
  dlib, grpcio, h5py, llvmlite, matplotlib, numpy, "opencv-*", pandas, pyarrow, pyzmq, scikit-image, scikit-learn, scipy,
  spacy, tokenizers,
]

# What the name of a Dockerfile's base image says. A group's name is a component, or else a pip package.
images:
  - 'nvidia/cuda:(?P<cuda>\d+\.\d+)[\d.]*(-cudnn(?P<cudnn>\d+))?'
  - '(^|/)(python|miniconda)\d?:(?P<python>[23]\.\d+)'
  - 'tensorflow/tensorflow:(?P<tensorflow>\d+\.\d+\.\d+)(?!.*gpu)'
  - 'tensorflow/tensorflow:(?P<tensorflow_gpu>\d+\.\d+\.\d+).*gpu'
  - 'pytorch/pytorch:(?P<torch>\d+\.\d+(\.\d+)?)'
  - 'mindspore/mindspore-cpu:(?P<mindspore>\d+\.\d+\.\d+)'
  - 'mindspore/mindspore-gpu[\w.-]*:(?P<mindspore_gpu>\d+\.\d+\.\d+)'
  - '(^|/)(ubuntu|debian|buildpack-deps|(mini|ana)conda\d?|miniforge3|mambaforge|python)(:|$)'

# The labels of the public sources' builds, as in torch==1.9.0+cu111.
public_labels: ["cpu*", "cu[0-9]*", "cuda[0-9]*", "pt[0-9]*", "rocm[0-9]*"]
