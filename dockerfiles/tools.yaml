# The installers that run inside a build. They are locked like any input, and are in no image.
tools:
  uv:
    pip: uv==0.13.15
    tag: py3-none-musllinux_1_1_{machine}
    take: {"*/scripts/uv": uv}
  # For dpkg, on engines that have only one user.
  fakeroot:
    apt: fakeroot
    take: {usr/bin/fakeroot-sysv: fakeroot}
  faked:
    apt: fakeroot
    take: {usr/bin/faked-sysv: faked}
  libfakeroot:
    apt: libfakeroot
    take: {"*/libfakeroot-sysv.so": libfakeroot}

# The component that `pip:` brings along.
interpreter: python
