"""Fuzz the reader of survey files: python bench/fuzz/fuzz_survey_file.py -max_total_time=600"""

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(include=["tokequiv", "tomllib"]):
    import toml_samples


def one_input(data):
    toml_samples.use_or_refuse_survey_file(data.decode(errors="replace"))


if __name__ == "__main__":
    fuzz(one_input, map(str.encode, toml_samples.SURVEY_FILES))
