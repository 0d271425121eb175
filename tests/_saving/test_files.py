"""A file is replaced only by a whole one, and otherwise as if it had been written in place."""

import errno
import os
import stat
import subprocess
import sys

import pandas as pd
import pytest

from orthoclass import Rocchio, load, save
from orthoclass._saving import atomic
from orthoclass._saving.atomic import replacing
from orthoclass.datasets._npz import write_npz
from orthoclass.experiments.notebook.stored import write_run
from orthoclass.experiments.training.checkpoints import write_checkpoint

MODEL = Rocchio().fit([[1, 0], [0, 1]], ["a", "b"])
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")
writers = pytest.mark.parametrize(
    "write",
    [
        lambda path: save(MODEL, path),
        lambda path: write_npz(path, {"X": [[1.0]]}),
        lambda path: write_checkpoint(path, {}, {}),
        lambda path: write_run(path, pd.DataFrame({"a": [1]}), "command", []),
    ],
    ids=["save", "npz", "checkpoint", "run"],
)


@writers
def test_a_full_disk_leaves_the_old_file_and_no_other(write, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "old.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*another disk\. Nothing was changed.*old\.npz"):
        write(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_an_interruption_does_too(tmp_path):
    def interrupted():
        with replacing(path) as draft:
            draft.write_bytes(b"half")
            raise KeyboardInterrupt

    path = tmp_path / "old"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["model", "model.v2", "größe 模型.NPZ"])
def test_the_file_has_exactly_the_given_name(name, tmp_path, monkeypatch):
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path))
    save(MODEL, f"~/{name}")
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert load(f"~/{name}").predict([[0, 3]]).tolist() == ["b"]


def test_a_path_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"Create the folder.*absent.+model\.npz'$"):
        save(MODEL, tmp_path / "absent" / "model.npz")
    with pytest.raises(IsADirectoryError, match="another path"):
        save(MODEL, tmp_path)
    (tmp_path / "locked").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # chmod would not stop an administrator
    with pytest.raises(PermissionError, match="read-only"):
        save(MODEL, tmp_path / "locked")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@posix
@writers
def test_permissions_and_links_are_kept(write, tmp_path):
    path, link = tmp_path / "a.npz", tmp_path / "link.npz"
    path.write_bytes(b"old")
    path.chmod(0o640)
    link.symlink_to(path)
    write(link)
    assert link.is_symlink()
    assert path.read_bytes() != b"old"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix
def test_a_new_file_of_samples_is_private_and_any_other_is_ordinary(tmp_path):
    (tmp_path / "plain").touch()
    save(MODEL, tmp_path / "model")
    write_npz(tmp_path / "samples", {"X": [[1.0]]})
    write_npz(tmp_path / "public", {"X": [[1.0]]}, private=False)
    write_run(tmp_path / "run", pd.DataFrame({"a": [1]}), "command", [])
    mode = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert mode["model"] == mode["samples"] == 0o600
    assert mode["public"] == mode["run"] == mode["plain"]


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    killed = (
        "import os, runpy, sys\n"
        "with runpy.run_path(sys.argv[1])['replacing'](sys.argv[2], private=True) as draft:\n"
        "    draft.write_text('samples')\n"
        "    os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, atomic.__file__, tmp_path / "first"], check=True)
    assert [file.read_text() for file in tmp_path.glob("*/draft")] == ["samples"]
    (tmp_path / ".film.0123abcd.part").write_text("another program's")
    with replacing(tmp_path / "busy") as draft:
        save(MODEL, tmp_path / "model")
        assert draft.exists()
    assert {file.name for file in tmp_path.iterdir()} == {"model", "busy", ".film.0123abcd.part"}


@posix
def test_another_save_between_any_two_lines_of_a_save_breaks_neither(tmp_path):
    others = []

    def interleave(frame, event, _):
        if frame.f_code.co_filename != atomic.__file__:
            return None
        others.append(tmp_path / str(len(others)))
        with replacing(others[-1], private=True) as draft:  # a trace function is not traced
            draft.write_text("other")
        return interleave

    before = sys.gettrace()
    sys.settrace(interleave)
    try:
        with replacing(tmp_path / "first", private=True) as draft:
            draft.write_text("first")
    finally:
        sys.settrace(before)
    assert len(others) > 20
    assert (tmp_path / "first").read_text() == "first"
    assert set(tmp_path.iterdir()) == {tmp_path / "first", *others}
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


@posix
def test_a_private_file_stays_so_even_if_its_writer_makes_the_draft_anew(tmp_path):
    with replacing(tmp_path / "samples", private=True) as draft:
        draft.unlink()
        draft.write_text("samples")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "samples").stat().st_mode) == 0o600


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not an ordinary file"):
        save(MODEL, tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
