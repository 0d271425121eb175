import pytest


@pytest.fixture(autouse=True, scope="session")
def no_downloads():
    """No test reaches a real host. Those that download swap every address for a local one first."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORTHOCLASS_OFFLINE", "1")
        yield
