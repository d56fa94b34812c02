"""What the package imports: layers only from those before them, and libraries only if declared."""

import ast
import re
import sys
import tomllib
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name

import hypothesis
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from auditing import ROOT

pytestmark = pytest.mark.plumbing

LAYERS = [
    {"errors"},
    {"requirements"},
    {"formats"},
    {"ops"},
    {"adapters"},
    {"inputs"},
    {"strategies", "compare"},
    {"patches"},
    {"excuse"},
    {"prove"},
    {"explain"},
    {"report"},
    {"audit"},
    {"survey", "api"},
    {"plugin", "cli", "__init__"},
    {"__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PACKAGE = ROOT / "harness" / "tokequiv"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
REQUIRED = PYPROJECT["project"]["dependencies"]
# execnet comes with pytest-xdist.
OPTIONAL = [
    "execnet",
    *(each for extra in PYPROJECT["project"]["optional-dependencies"].values() for each in extra),
]
FOR_TESTS = PYPROJECT["dependency-groups"]["test"]


def imports(source, package):
    """Every dotted name that the source imports, also inside functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@cache
def modules():
    """By file: its layer, and what it imports."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        found[path] = parts[0], list(imports(path.read_bytes(), ".".join(("tokequiv", *parts[:-1]))))
    return found


def against_the_flow(layer, names):
    ours = [name.split(".")[1] for name in names if name.startswith("tokequiv.")]
    return [each for each in ours if each not in (layer, "__version__") and RANK.get(each, 99) > RANK[layer]]


def test_layers_import_one_way():
    assert {layer for layer, _ in modules().values()} <= RANK.keys()
    assert {path: wrong for path, both in modules().items() if (wrong := against_the_flow(*both))} == {}


def test_an_import_against_the_flow_is_seen():
    source = (
        "from tokequiv.formats import files\nfrom tokequiv import report\ndef f(): from ..cli import main"
    )
    assert against_the_flow("compare", imports(source, "tokequiv.compare")) == ["report", "cli"]


def in_import_order(imported):
    """`imported` has the dotted names that each module imports. Raises CycleError."""
    graph = {
        module: imported.keys() & {*names, *(name.rpartition(".")[0] for name in names)}
        for module, names in imported.items()
    }
    return list(TopologicalSorter(graph).static_order())


def test_no_modules_import_each_other_in_a_circle():
    dotted = {
        ".".join(("tokequiv", *path.relative_to(PACKAGE).with_suffix("").parts)): names
        for path, (_, names) in modules().items()
    }
    order = in_import_order(dotted)
    assert order.index("tokequiv.compare.ledger") < order.index("tokequiv.audit.comparison")
    with pytest.raises(CycleError):
        in_import_order({"a.x": ["a.y.f"], "a.y": ["a.x"]})


def test_only_the_public_modules_of_hypothesis_are_imported():
    public = {"strategies", "errors", *hypothesis.__all__}
    files = [path for folder in (PACKAGE, ROOT / "cases") for path in folder.rglob("*.py")]
    names = {name for path in files for name in imports(path.read_bytes(), "tokequiv")}
    used = {name for name in names if name.startswith("hypothesis.")}
    assert "hypothesis.given" in used
    assert {name for name in used if name.split(".")[1] not in public or "._" in name} == set()


def names_of(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def distributions(names):
    """Those that provide these imports, apart from Python's own and the checkout's."""
    own = {"tokequiv", "bench", "examples", "scripts", *(path.stem for path in (ROOT / "tests").glob("*.py"))}
    libraries = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - own
    providers = packages_distributions() | {"google": ["protobuf"], "llama_cpp": ["llama-cpp-python"]}
    return {canonicalize_name(providers.get(name, [name])[0]) for name in libraries}


def test_the_declared_dependencies_are_those_imported():
    imported = distributions(name for _, names in modules().values() for name in names)
    assert imported - names_of(OPTIONAL) == names_of(REQUIRED)


def test_what_the_tests_import_is_declared():
    files = (ROOT / "tests").rglob("*.py")
    imported = distributions(name for path in files for name in imports(path.read_bytes(), "tests"))
    assert imported - names_of([*REQUIRED, *OPTIONAL, *FOR_TESTS]) == set()


def test_every_dependency_has_both_bounds():
    for requirement in map(Requirement, [*REQUIRED, *OPTIONAL[1:]]):
        assert {bound.operator for bound in requirement.specifier} == {">=", "<"}, requirement


def test_a_driver_imports_only_what_a_releases_environment_has():
    libraries = {"hf": "tokenizers", "spm": "sentencepiece"}
    allowed = ("tokequiv.adapters.drivers.", "tokequiv.errors.")
    for path in (PACKAGE / "errors.py", *(PACKAGE / "adapters" / "drivers").glob("*.py")):
        outside = {name.partition(".")[0] for name in modules()[path][1] if not name.startswith(allowed)}
        assert outside - sys.stdlib_module_names <= {libraries.get(path.stem, path.stem)}, path


def test_the_pinned_versions_meet_the_declared_ones():
    for name, declared in (("dev", [*REQUIRED, *FOR_TESTS]), ("*", OPTIONAL)):
        pins = "".join(path.read_text() for path in ROOT.glob(f"requirements-{name}.txt"))
        pinned = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", pins))
        for requirement in map(Requirement, declared):
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
