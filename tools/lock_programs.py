"""Write the lock of `engine` or `mksquashfs` in dockerfiles/, for the given platform or else linux/amd64."""

import sys

from envbuild.base import atomic, paths
from envbuild.base.platforms import parse_platform
from envbuild.engine.embedded import PODMAN
from envbuild.image.sif.squashfs import MKSQUASHFS
from envbuild.lock.programs import lock_program
from envbuild.sources.connections import open_user_connections

PROGRAMS = {program.name: program for program in (PODMAN, MKSQUASHFS)}


def main(name: str, written: str = "linux/amd64") -> None:
    program, platform = PROGRAMS[name], parse_platform(written)
    with open_user_connections() as connections:
        text = lock_program(connections, program, platform)
    atomic.write_text(paths.DOCKERFILES / program.lock_name(platform), text)


if __name__ == "__main__":
    main(*sys.argv[1:])
