import errno
import os
import stat
from pathlib import Path

import pytest

from tts.errors import InputError, ShiftvoiceError
from tts.files import atomic_write, check_writable

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, data=b"new"):
    with atomic_write(path) as file:
        file.write(data)


def test_file_appears_only_when_complete(tmp_path):
    path = tmp_path / ("n" * 250)
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert not path.exists()
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, FileNotFoundError])
def test_failure_propagates_and_keeps_earlier_file(tmp_path, failure):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(failure), atomic_write(path) as file:
        file.write(b"new")
        raise failure
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_permissions_follow_umask_or_earlier_file(tmp_path):
    path, plain = tmp_path / "out", tmp_path / "plain"
    write(path)
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_symlink_is_followed(tmp_path):
    link = tmp_path / "link"
    link.symlink_to("target")
    write(link)
    assert link.is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_pipe_is_written_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("name", "cause"), [("no/out", "does not exist"), ("", "is a folder"), ("a/b", "is a file")])
def test_bad_path_error_names_cause(tmp_path, name, cause):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match=cause) as caught:
        write(tmp_path / name)
    assert str(tmp_path / name) in str(caught.value)


def test_unwritable_folder_is_reported(tmp_path):
    tmp_path.chmod(0o500)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("root may write anywhere")
    with pytest.raises(InputError, match="permission"):
        write(tmp_path / "out")


def test_check_writable_probes_folder_of_existing_file(tmp_path, monkeypatch):
    """The refusal is simulated, since root may write anywhere."""

    def refuse(dir):
        raise PermissionError(errno.EACCES, "Permission denied")

    write(tmp_path / "out")
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(InputError, match="permission"):
        check_writable(tmp_path / "out")


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
@pytest.mark.parametrize("size", [1, 100_000])
def test_full_disk_is_reported(size):
    with pytest.raises(ShiftvoiceError, match="/dev/full: the disk is full"):
        write("/dev/full", bytes(size))
