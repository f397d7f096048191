import threading

import pytest

from cyclometry.cores import in_parallel, lending_cores, lent_cores


@pytest.mark.parametrize("cores", [1, 2, 5])
def test_nested_work_comes_back_in_order(cores):
    with lending_cores(cores):
        found = in_parallel(lambda row: in_parallel(lambda column: (row, column), range(7)), range(9))
    assert found == [[(row, column) for column in range(7)] for row in range(9)]


def test_lent_cores_work_at_once_and_are_given_back():
    together = threading.Barrier(3, timeout=60)
    with lending_cores(3):
        assert sorted(in_parallel(lambda _: together.wait(), range(3))) == [0, 1, 2]
    assert lent_cores() == 1
    assert set(in_parallel(lambda _: threading.current_thread(), range(3))) == {threading.current_thread()}


def test_an_error_reaches_the_caller():
    with lending_cores(2), pytest.raises(ZeroDivisionError):
        in_parallel(lambda row: in_parallel(lambda column: 1 / (row + column), range(3)), range(3))
