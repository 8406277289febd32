"""The signal that tells background threads to stop."""

import threading


class Cancellation:
    """Long-running work calls `check` between its steps, and stops with KeyboardInterrupt once cancelled."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._children: list[Cancellation] = []

    def child(self) -> "Cancellation":
        """Return a signal that is cancelled with this one, and that can also be cancelled alone."""
        self._children.append(child := Cancellation())
        if self._event.is_set():
            child.cancel()
        return child

    def cancel(self) -> None:
        self._event.set()
        for child in self._children:
            child.cancel()

    def check(self) -> None:
        if self._event.is_set():
            raise KeyboardInterrupt

    def sleep(self, seconds: float) -> None:
        """Wait, but stop at once if cancelled."""
        self._event.wait(seconds)
        self.check()
