"""Generate the script that runs a Python entry point."""

# The `installer` package has its own template, but a new release of it could then change an image.
_TEXT = """\
#!{python}
import sys

from {module} import {imported}

if __name__ == "__main__":
    sys.exit({function}())
"""


def launcher(python: str, module: str, function: str) -> bytes:
    imported = function.partition(".")[0]
    return _TEXT.format(python=python, module=module, imported=imported, function=function).encode()
