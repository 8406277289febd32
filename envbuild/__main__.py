"""The entry point, and the one place where errors become messages and exit statuses."""

import gc
import io
import os
import signal
import sys

from envbuild.errors import EnvbuildError, as_envbuild_error

INTERRUPTED = 130


def main() -> None:
    # With the default of 700, a fifth of a short run goes into searching modules and locks for garbage.
    gc.set_threshold(200_000)
    # Others' plugins have no business with a user's matrix, and pydantic reads every package to find them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # CI runners cancel with SIGTERM, and containers must be removed then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from envbuild.cli.app import make_app

        make_app(*sys.argv[1:2])(prog_name="envbuild")
    except KeyboardInterrupt:
        _leave(INTERRUPTED)
    except SystemExit as done:
        if done.code == INTERRUPTED:
            _leave(INTERRUPTED)
        raise
    except (EnvbuildError, OSError) as caught:
        error = as_envbuild_error(caught)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # Python would search everything once more on its way out.


def _leave(status: int) -> None:
    """At once: a download's thread may be waiting on a silent server, and what it wrote can be resumed."""
    print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(status)


if __name__ == "__main__":
    main()
