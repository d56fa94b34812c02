from collections import Counter

import pytest
from hypothesis import settings

import real

settings.register_profile("tests", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("tests")


def pytest_collection_modifyitems(items):
    slow = [item for item in items if item.get_closest_marker("slow")]
    for item in () if real.TEST_ALL else slow:
        item.add_marker(pytest.mark.skip(reason="slow: set TOKEQUIV_TEST_ALL=1"))
    # A worker takes a file at a time. With the slow ones first, none is left to run alone at the end.
    in_all, slow_in = (Counter(item.path for item in each) for each in (items, slow))
    items.sort(key=lambda item: (-slow_in[item.path] / in_all[item.path], item.path))
