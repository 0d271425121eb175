"""Checkpoints that are whole or absent, and that know which run they belong to."""

from pathlib import Path
from typing import Any

import torch

from orthoclass._saving.atomic import replacing

FORMAT = "orthoclass checkpoint 1"
_BEFORE_THEY_WERE_SETTINGS = {"muon_rate": 0.0, "hidden": 0}  # what older checkpoints ran with
REMEDY = "Give another path, or delete the file to start again."


def write_checkpoint(path: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    """Replace the file only once the new one is on the disk."""
    with replacing(path) as draft, draft.open("wb") as file:
        torch.save({"format": FORMAT, "settings": settings, "state": state}, file)


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings and the state of a run. Only tensors and plain data load."""
    with path.open("rb") as file:
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception as error:  # zip, pickle and torch each have their own
            raise ValueError(f"{path} is damaged, or is no checkpoint. {REMEDY}") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f"{path} is not a checkpoint of this training loop. {REMEDY}")
    return _BEFORE_THEY_WERE_SETTINGS | saved["settings"], saved["state"]


def check_same_run(path: Path, saved: dict[str, Any], settings: dict[str, Any]) -> None:
    """Refuse a checkpoint if any setting that it has used so far differs from this run's."""
    differences = [
        f"{name}={value!r}, not {settings.get(name)!r}"
        for name, value in saved.items()
        if settings.get(name) != value
    ]
    if differences:
        raise ValueError(f"{path} is of another run: it has {'; '.join(differences)}. {REMEDY}")
