"""Fuzz the reader of survey files: python bench/fuzz/fuzz_survey_file.py -max_total_time=600"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

with atheris.instrument_imports(include=["tokequiv", "tomllib"]):
    import toml_samples


def one_input(data):
    toml_samples.use_or_refuse_survey_file(data.decode(errors="replace"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(toml_samples.SURVEY_FILES):
            Path(corpus, str(index)).write_text(seed)
        atheris.Setup([sys.argv[0], "-rss_limit_mb=512", "-timeout=20", *sys.argv[1:], corpus], one_input)
        atheris.Fuzz()
