"""The pytest plugin. It loads wherever tokequiv is installed, so idle it imports nothing heavy."""

from collections.abc import Generator
from itertools import pairwise
from pathlib import Path

import pytest

from tokequiv.audit.options import OPTIONS, declare, options_from
from tokequiv.errors import TokequivError

_INCOMPLETE = 2
_SHORT = {"--model": "tokequiv_model", "--against": "tokequiv_against"}
_PACKAGE = Path(__file__).parent
_CASES = (_PACKAGE / "cases", _PACKAGE.parents[1] / "cases" if _PACKAGE.parent.name == "harness" else None)


def _add_source_option(parser: pytest.Parser, flag: str, dest: str) -> None:
    group = parser.getgroup("tokequiv", "tokenizer equivalence")
    if dest == "tokequiv_model":
        group.addoption(flag, dest=dest, metavar="SOURCE", help="audit this tokenizer (also --model)")
    else:
        group.addoption(
            flag, dest=dest, metavar="SOURCE", action="append", help="a candidate (also --against)"
        )


def pytest_addoption(parser: pytest.Parser) -> None:
    for dest in _SHORT.values():
        _add_source_option(parser, "--" + dest.replace("_", "-"), dest)
    declare(parser.getgroup("tokequiv").addoption, tuple(OPTIONS), "tokequiv-")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Claims `--model` and `--against` only where they were typed and the project has no such option."""
    typed = {flag: arg for arg in args if (flag := arg.partition("=")[0]) in _SHORT}
    early = early_config.known_args_namespace
    if "--model" not in typed and not early.tokequiv_model:
        return (yield)
    # pytest would take DIR in `--model DIR` for a test path, and run the conftest.py that came with a model.
    for flag, value in pairwise(args):
        if flag in _SHORT and value in early.file_or_dir:
            early.file_or_dir.remove(value)
    result = yield
    unknown = _unknown(parser, args)
    unclaimed = [flag for flag, arg in typed.items() if arg in unknown]
    if "--model" in unclaimed or early.tokequiv_model:
        for flag in unclaimed:
            _add_source_option(parser, flag, _SHORT[flag])
    return result


def _unknown(parser: pytest.Parser, args: list[str]) -> list[str]:
    try:
        known, unknown = parser.parse_known_and_unknown_args(args)
    except pytest.UsageError:  # pytest will meet it again, and say so
        return []
    return [*unknown, *known.file_or_dir]  # argparse takes an unknown option with a space in it for a path


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    model, against = config.option.tokequiv_model, config.option.tokequiv_against or []
    if model is None:
        if against:
            raise pytest.UsageError("--against needs a reference. Add --tokequiv-model=SOURCE.")
    elif not hasattr(config, "workerinput") and not config.option.help:
        from tokequiv.requirements import check_dependencies

        try:
            check_dependencies()
        except TokequivError as error:
            pytest.exit(str(error), _INCOMPLETE)
        from tokequiv.audit.pytest_session import AuditSession

        options = options_from(config.option, [model, *against], "tokequiv_")
        config.pluginmanager.register(AuditSession(config, options), "tokequiv-audit")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.tokequiv_model is None and any(item.path.parent in _CASES for item in items):
        raise pytest.UsageError("The cases audit a tokenizer. Name one: pytest --model=demo")
