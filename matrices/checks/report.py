"""How a check program talks to envbuild: metrics on one line, and the verdict as the last line.

The programs in this folder run inside the images, so they keep to Python 3.7.
"""

import json
import sys
from typing import Callable, NoReturn

SKIP_STATUS = 77


class Failed(Exception):
    """The check ran and the answer was wrong. The message is the reason shown to the user."""


class Skipped(Exception):
    """The check cannot run on this host. The message is the reason shown to the user."""


def metrics(**values: object) -> None:
    """Report figures. Do so before judging them, so that a failed check keeps its evidence."""
    print("envbuild-metrics: " + json.dumps(values, allow_nan=False), flush=True)


def run(check: Callable[[], None]) -> NoReturn:
    """Run a check and exit with the status that envbuild reads."""
    try:
        check()
    except Failed as error:
        _finish(1, str(error))
    except Skipped as error:
        _finish(SKIP_STATUS, str(error))
    sys.exit(0)


def _finish(status: int, reason: str) -> NoReturn:
    sys.stderr.flush()
    print(" ".join(reason.split()), flush=True)
    sys.exit(status)
