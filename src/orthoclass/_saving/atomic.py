"""Writing a file so that it is whole, or as it was."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_REMEDIES = {
    errno.ENOENT: "Create the folder first",
    errno.ENOSPC: "Free some space, or give a path on another disk",
    errno.EACCES: "Make the file and its folder writable, or give another path",
}


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield an empty file to write, which takes the place of ``path`` once it is on the disk.

    As with writing in place, a link is followed, a file keeps its permissions, and a read-only
    one is refused. A new ``private`` file is its owner's alone: use that for any that holds or
    reveals samples. The draft lies in a hidden folder of its own, which only its owner can enter.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    folder = target.parent / f".orthoclass-{secrets.token_hex(8)}.part"
    try:
        if target.exists() and not target.is_file():
            raise OSError(errno.EISDIR if target.is_dir() else errno.EINVAL, "Not an ordinary file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "The file is read-only")
        _remove_abandoned_drafts(target.parent)
        folder.mkdir(0o700)
        with (folder / "lock").open("xb") as lock:
            with suppress(OSError):  # some file systems have no locks: there no draft is removed
                _lock(lock)
            (draft := folder / "draft").touch(0o600 if private else 0o666)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # some file systems have no permissions
                draft.chmod(_mode(draft.stat(), target, private))
            draft.replace(target)
    except OSError as error:
        if error.errno is None or not str(error.filename or folder).startswith(str(folder)):
            raise
        remedy = _REMEDIES.get(error.errno, "Give another path")
        message = f"{error.strerror}. {remedy}. Nothing was changed at"
        raise OSError(error.errno, message, os.fspath(path)) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _mode(new: os.stat_result, target: Path, private: bool) -> int:
    """Return the new file's permissions. Another group gets only what everyone had."""
    try:
        old = target.stat()
    except OSError:
        return 0o600 if private else new.st_mode
    group = old.st_mode & 0o070 if new.st_gid == old.st_gid else (old.st_mode & 0o007) << 3
    return old.st_mode & 0o707 | group


def _remove_abandoned_drafts(parent: Path) -> None:
    """A draft exists only while its writer holds the lock, so a free lock means it was killed."""
    for folder in parent.glob(".orthoclass-*.part"):
        with suppress(OSError):
            (folder / "draft").stat()
            with (folder / "lock").open("rb+") as lock:
                _lock(lock)
            (folder / "lock").unlink()
            shutil.rmtree(folder)


def _lock(file: BinaryIO) -> None:
    """Hold an open file, or raise OSError if another does. Windows will not delete an open one."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
