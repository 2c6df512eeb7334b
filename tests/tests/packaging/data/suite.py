"""A user's tests, of which some have findings."""

import subprocess
import sys
import unittest

import host
import pytest


@pytest.fixture
def faulty_teardown():
    yield
    host.squares(5)


def test_clean():
    assert host.squares(4) == [0, 1, 4, 9]


@pytest.mark.parametrize("turn", ["first", "again"])
def test_overrun(turn):
    assert host.squares(5) == [0, 1, 4, 9]


def test_overrun_and_assertion():
    assert host.squares(5) == []


def test_overrun_and_skip():
    host.squares(5)
    pytest.skip()


def test_overrun_in_child():
    subprocess.run([sys.executable, host.__file__, "5"], capture_output=True, check=True)


def test_overrun_in_teardown(faulty_teardown):
    pass


@pytest.mark.xfail(strict=True)
def test_known_overrun():
    host.squares(5)


class Case(unittest.TestCase):
    def test_overrun(self):
        host.squares(5)


def test_clean_afterwards():
    assert host.squares(4) == [0, 1, 4, 9]


def test_without_opencl():
    assert "kernel" in host.SOURCE
