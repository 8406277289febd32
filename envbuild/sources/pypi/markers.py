"""Evaluate environment markers for a Python that uv does not support, so that uv never has to.

uv would take Python 2's `sys_platform` for "linux" and not "linux2", and it ignores some spellings that old
packages use, such as `python_version in "2.6,2.7"`.
"""

import email
import re
from collections.abc import Iterator, Sequence

from packaging.markers import InvalidMarker, UndefinedComparison, UndefinedEnvironmentName

from envbuild.errors import InputError
from envbuild.sources.pypi.target import TargetPython


def requirements_for(target: TargetPython, texts: Sequence[str]) -> Sequence[str]:
    """Return the requirements as uv should see them. For an old Python, only extras remain as markers."""
    return [one for text in texts for one in _evaluated(target, text)] if target.is_old else texts


def metadata_for(target: TargetPython, metadata: bytes) -> bytes:
    """Return a METADATA file as uv should see it."""
    if not target.is_old:
        return metadata
    fields = email.message_from_string(metadata.decode(errors="replace"))

    def values(key: str) -> list[str]:
        return [" ".join(str(value).split()) for value in fields.get_all(key, ())]

    lines = ["Metadata-Version: 2.1"]
    for key in ("Name", "Version", "Requires-Python", "Provides-Extra"):
        lines += (f"{key}: {value}" for value in values(key))
    lines += (f"Requires-Dist: {text}" for text in requirements_for(target, values("Requires-Dist")))
    return "".join(f"{line}\n" for line in lines).encode()


def _evaluated(target: TargetPython, text: str) -> Iterator[str]:
    """Yield the requirement if its marker holds, or else once for each extra that makes it hold."""
    requirement, _, marker = (part.strip() for part in text.partition(";"))
    try:
        if target.meets(marker):
            yield requirement
            return
        for extra in dict.fromkeys(re.findall(r"""\bextra\s*==\s*['"]([\w.-]+)['"]""", marker)):
            if target.meets(marker, extra):
                yield f"{requirement} ; extra == '{extra}'"
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName) as error:
        cause = f"the marker of the requirement {text!r} cannot be evaluated"
        raise InputError(cause, "Use another version of the package that has it.") from error
