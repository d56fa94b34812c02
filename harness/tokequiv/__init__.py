"""Tells whether two tokenizers are the same, where they differ, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokequiv import strategies
    from tokequiv.api import Adapter, assert_agree, load

__all__ = ["Adapter", "assert_agree", "load", "strategies"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project where it is installed, so nothing loads before use.
    if name not in __all__:
        raise AttributeError(f"module 'tokequiv' has no attribute {name!r}")
    import_module("tokequiv.requirements").check_dependencies()
    module = import_module("tokequiv.strategies" if name == "strategies" else "tokequiv.api")
    globals()[name] = found = module if name == "strategies" else getattr(module, name)
    return found
