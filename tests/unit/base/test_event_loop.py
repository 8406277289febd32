import asyncio
import sys
import threading
import time
from contextlib import nullcontext

import pytest
import rattler
from rattler.exceptions import SolverError

from envbuild.base import event_loop


@pytest.mark.parametrize("specs", [[], ["absent"]], ids=["solved", "unsolvable"])
def test_rattlers_thread_has_left_python_when_its_result_is_returned(monkeypatch, specs):
    hand_over, callers = asyncio.BaseEventLoop.call_soon_threadsafe, []

    def linger(*args, **kwargs):
        """Stand in for a busy machine, on which the thread does not get to run again for a while."""
        callers.append(threading.get_ident())
        handle = hand_over(*args, **kwargs)
        time.sleep(0.2)
        return handle

    monkeypatch.setattr(asyncio.BaseEventLoop, "call_soon_threadsafe", linger)
    with pytest.raises(SolverError) if specs else nullcontext():
        event_loop.run(rattler.solve_with_sparse_repodata(specs, []))
    assert callers
    assert sys._current_frames().keys().isdisjoint(callers)


def test_a_caller_may_have_a_running_loop():
    async def notebook_cell():
        return event_loop.run(rattler.solve_with_sparse_repodata([], []))

    assert asyncio.run(notebook_cell()) == []
