import pytest
from hypothesis import settings

import real

settings.register_profile("tests", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("tests")


def pytest_collection_modifyitems(items):
    if not real.TEST_ALL:
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: set TOKEQUIV_TEST_ALL=1"))
