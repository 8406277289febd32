"""Tell from a wheel's files that it cannot have a name, which spares a build."""

import re
import zipfile
from pathlib import Path

# With these, a module's names may come from anywhere in the wheel.
_OPEN_ENDED = re.compile(rb"(?m)^\s*from +(\w|\.\.)\S* +import +\*|__getattr__|sys\.modules|globals\(\)")


def lacks(wheel: Path, name: str) -> bool:
    """Return whether the last part of a dotted name is nowhere in the files that could define it."""
    *parents, last = name.split(".")
    word, folder = re.compile(rb"(?<!\w)" + re.escape(last.encode()) + rb"(?!\w)"), "/".join(parents)
    try:
        with zipfile.ZipFile(wheel) as archive:
            code = [
                path for path in archive.namelist() if path.endswith((".py", ".so")) and "/tests/" not in path
            ]
            own = [path for path in code if path in (f"{folder}.py", f"{folder}/__init__.py")]
            if own and not _OPEN_ENDED.search(archive.read(own[0])):
                code = [path for path in code if path == own[0] or path.startswith(f"{folder}/")]
            return not any(word.search(path.encode()) or word.search(archive.read(path)) for path in code)
    except zipfile.BadZipFile:
        return False
