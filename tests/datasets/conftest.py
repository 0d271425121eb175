import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty data folder."""
    path = tmp_path / "data folder"
    path.mkdir()
    monkeypatch.setenv("ORTHOCLASS_DATA", str(path))
    monkeypatch.setenv("ORTHOCLASS_OFFLINE", "1")
    return path
