import threading

import pytest

from envbuild.base.cancellation import Cancellation


def test_a_child_stops_with_its_parent_but_not_the_other_way_round():
    parent = Cancellation()
    first, second = parent.child(), parent.child()
    first.cancel()
    parent.check()
    second.check()
    parent.cancel()
    for signal in (first, second, parent.child()):
        with pytest.raises(KeyboardInterrupt):
            signal.check()


def test_cancelling_ends_a_sleep():
    signal = Cancellation()
    threading.Timer(0.01, signal.cancel).start()
    with pytest.raises(KeyboardInterrupt):
        signal.sleep(3600)
