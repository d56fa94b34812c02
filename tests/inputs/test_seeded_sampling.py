import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from tokequiv import strategies
from tokequiv.inputs.conversations import conversations
from tokequiv.inputs.sampling import sample

ELSEWHERE = """
import own_constants
from hypothesis import Verbosity, settings, strategies as st
from tokequiv import strategies
from tokequiv.inputs.conversations import conversations
from tokequiv.inputs.sampling import sample
observed = {"observability": True} if hasattr(settings, "observability") else {}
settings.register_profile("odd", max_examples=1, phases=[], verbosity=Verbosity.debug, **observed)
settings.load_profile("odd")
kinds = strategies.mixed_text({"<a>", "<b>", "<c>"}), conversations(), st.lists(st.integers(), min_size=20)
print(ascii([sample(kind, 30, 7) for kind in kinds]))
"""


def test_only_the_seed_decides_and_nothing_is_written(tmp_path):
    (tmp_path / "own_constants.py").write_text(f"NUMBERS = {list(range(1000, 1200))}")
    env = {**os.environ, "PYTHONHASHSEED": "123", "PYTHONPATH": os.pathsep.join(sys.path)}
    there = subprocess.check_output([sys.executable, "-B", "-c", ELSEWHERE], cwd=tmp_path, env=env, text=True)
    kinds = (
        strategies.mixed_text({"<a>", "<b>", "<c>"}),
        conversations(),
        st.lists(st.integers(), min_size=20),
    )
    assert there.strip() == ascii([sample(kind, 30, 7) for kind in kinds])
    assert [path.name for path in tmp_path.iterdir()] == ["own_constants.py"]


def test_seeds_differ_and_a_larger_count_extends_a_smaller():
    digits = strategies.digits()
    assert len({tuple(sample(digits, 5, seed)) for seed in (-1, 0, 1)}) == 3
    assert sample(digits, 9, 0)[:5] == sample(digits, 5, 0)


def test_it_works_inside_a_hypothesis_test():
    outside = sample(strategies.cjk(), 3, 0)

    @settings(max_examples=3)
    @given(st.integers())
    def inside(_):
        assert sample(strategies.cjk(), 3, 0) == outside

    inside()


def test_rejected_examples_are_drawn_again():
    assert sample(st.integers(0, 9).filter(lambda n: n % 10 == 3), 20, 0) == [3] * 20
    with pytest.raises(Unsatisfiable):
        sample(st.booleans().filter(lambda b: b is None), 1, 0)
