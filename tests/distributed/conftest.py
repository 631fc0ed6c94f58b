import pytest

from fastgd._backends.partitioned import batches
from fastgd._backends.partitioned.partitions import Partitions


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 600)


@pytest.fixture
def reads(monkeypatch):
    """The names of the reads so far. Its `after` may have a function for after so many."""

    class Reads(list):
        def __init__(self):
            self.after = {}

    def read(self, name, *rest):
        result = original(self, name, *rest)
        names.append(name)
        names.after.pop(len(names), int)()
        return result

    names, original = Reads(), Partitions.read
    monkeypatch.setattr(Partitions, "read", read)
    return names
