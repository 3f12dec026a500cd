"""Pieces shared among threads, and pieces of pieces."""

import weakref
from threading import Barrier, Event

import numpy as np
import pytest

from bothways.threads import allowed, shared

PATIENCE = 60  # seconds, which only a failure waits for


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_pieces_come_back_in_order(threads):
    with allowed(threads):
        found = shared(lambda i: shared(lambda j: (i, j), range(i)), range(30))
    assert found == [[(i, j) for j in range(i)] for i in range(30)]


def test_the_error_is_that_of_the_first_piece_to_have_one():
    later_failed = Event()

    def fail(index):
        assert index or later_failed.wait(PATIENCE)
        later_failed.set()
        raise KeyError(index)

    with allowed(2), pytest.raises(KeyError, match="0"):
        shared(fail, range(9))


def test_a_result_is_not_held_for_a_helper_that_is_busy():
    both = Barrier(2, timeout=PATIENCE)

    def is_released(_):
        both.wait()
        result = weakref.ref(shared(np.zeros, [3, 3])[0])
        released = result() is None
        both.wait()
        return released

    with allowed(2):
        assert shared(is_released, range(2)) == [True, True]


@pytest.mark.parametrize("long", [0, 1])
def test_whichever_thread_ends_first_helps_the_other(long):
    both = Barrier(2, timeout=PATIENCE)

    def piece(index):
        both.wait()
        return sorted(shared(lambda _: both.wait(), range(2))) if index == long else None

    with allowed(2):
        assert shared(piece, range(2))[long] == [0, 1]
