"""Run notebooks under nbval as `make notebooks` runs them. Importable without Jupyter."""

from pathlib import Path

import pytest


def pytest_configure(config):
    if getattr(config.option, "nbval", False):
        config.option.nbval_sanitize_with = str(Path(__file__).parent / "notebooks" / "nbval.cfg")
        config.option.nbval_current_env = not config.option.nbval_kernel_name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Start a notebook's kernel with no GPU and no progress bars; unit tests keep both."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("CUDA_VISIBLE_DEVICES", "")
            patch.setenv("TQDM_DISABLE", "1")
        return (yield)
