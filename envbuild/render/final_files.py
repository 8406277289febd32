"""The files of an image's last layer, and the command that needs one of them."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from envbuild.matrix.command import runs_script
from envbuild.plan.startup import Startup
from envbuild.render.scripts import own_script

LOCK_IN_IMAGE = "usr/share/envbuild/lock.json"
_INIT = "usr/share/envbuild/init.pl"
_UNDER_INIT = ("/usr/bin/perl", f"/{_INIT}")
_SHELL = ("/bin/bash",)


def contents(variables: Mapping[str, str], lock: str) -> dict[str, str]:
    """Return the text of each file in the last layer, by path.

    These set the variables for login shells and for ssh, and hold the image's own part of the lock.
    """
    # Debian's /etc/profile resets PATH, and sshd starts with an empty environment.
    profile = ""
    for name, value in variables.items():
        unless_set = "" if name == "PATH" else f'[ -n "${{{name}+set}}" ] || '
        profile += f"{unless_set}export {name}={shlex.quote(value)}\n"
    # PAM's format has no way to write a '#', so such values reach login shells only.
    pam = "".join(f'{name}="{value}"\n' for name, value in variables.items() if "#" not in value)
    return {"etc/profile.d/envbuild.sh": profile, "etc/environment": pam, LOCK_IN_IMAGE: lock}


def image_command(startup: Startup) -> tuple[str, ...]:
    """Return the command for the image's config."""
    if _needs_init(startup):
        return (*_UNDER_INIT, *startup.command)
    if startup.command or startup.entrypoint:
        return startup.command
    return _SHELL


def as_written(startup: Startup) -> Startup:
    """Return an image's run settings without what `image_command` has added to them."""
    if startup.entrypoint:
        return startup
    if startup.command[:2] == _UNDER_INIT:
        return replace(startup, command=startup.command[2:])
    return replace(startup, command=()) if startup.command == _SHELL else startup


def init_files(startup: Startup) -> dict[str, str]:
    """Return the text of each file that `image_command` needs in the image, by path."""
    return {_INIT: own_script("init.pl").decode()} if _needs_init(startup) else {}


def _needs_init(startup: Startup) -> bool:
    """Return whether the command is a shell script, whose programs get stop signals only through init.pl."""
    # After an entrypoint the command is only its arguments.
    return not startup.entrypoint and runs_script(startup.command)
