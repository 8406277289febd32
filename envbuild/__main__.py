"""The entry point, and the one place where errors become messages and exit statuses."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress

from envbuild.base.progress import end_bars
from envbuild.errors import EnvbuildError, as_envbuild_error

INTERRUPTED = 130


def main() -> None:
    # With the default threshold of 700, garbage collection takes a fifth of a short run.
    gc.set_threshold(200_000)
    # Third-party plugins should not see a user's matrix, and pydantic scans every package to find them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # CI runners cancel with SIGTERM, and containers must be removed then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # So must they when the terminal is closed, unless nohup has said to go on.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        from envbuild.base.diagnostics import recording
        from envbuild.cli.app import make_app

        with recording():
            make_app(*sys.argv[1:2])(prog_name="envbuild")
    except KeyboardInterrupt:
        _exit_immediately(INTERRUPTED)
    except SystemExit as exit_request:
        if exit_request.code == INTERRUPTED:
            _exit_immediately(INTERRUPTED)
        raise
    except (EnvbuildError, OSError) as caught:
        error = as_envbuild_error(caught)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # Skip the full garbage collection that Python runs at exit.


def _exit_immediately(status: int) -> None:
    """Exit without waiting for other threads.

    A download may be blocked on an unresponsive server, and what it has written can be resumed later.
    """
    with suppress(OSError):  # The terminal may be gone.
        end_bars()
        print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(status)


if __name__ == "__main__":
    main()
