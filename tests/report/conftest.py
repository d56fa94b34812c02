import pytest


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    """Stands in for the Hub token of whoever runs the tests."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    return tmp_path / "token"
