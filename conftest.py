"""The checkout's defaults."""

from pathlib import Path

import pytest


def pytest_cmdline_main(config: pytest.Config) -> None:
    if getattr(config.option, "tokequiv_report_dir", "") is None:
        config.option.tokequiv_report_dir = Path(__file__).parent / "reports" / "latest"
