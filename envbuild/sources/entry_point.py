"""The script that an entry point becomes."""

# The text is ours and not the `installer` package's, so that a new release of that cannot change an image.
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
