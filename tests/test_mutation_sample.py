import sys

import pytest

from auditing import ROOT, run


@pytest.mark.slow
def test_a_sample_of_the_mutation_benchmark():
    only = ["--only", "bert.", "mistral.", "t5.", "gpt2.", "--sample", "8", "--seed", "1"]
    result = run([sys.executable, "-m", "bench.mutation.run", *only], cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "cmd: found 8 of 8" in result.stdout
    assert "rewrites without a finding 2 of 2" in result.stdout
