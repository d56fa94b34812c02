import sys

import pytest

from auditing import ROOT, run


@pytest.mark.slow
def test_a_sample_of_the_mutation_benchmark():
    only = ["--only", "bert.", "mistral.", "t5.", "gpt2.", "--sample", "4", "--seed", "1"]
    only += ["--parts", "faults", "rewrites", "--profile", "quick"]
    result = run([sys.executable, "-m", "bench.mutation.run", *only], cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "cmd: found 4 of 4" in result.stdout
    assert "rewrites without a finding 1 of 1" in result.stdout
