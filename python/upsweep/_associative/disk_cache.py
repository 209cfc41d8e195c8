"""Compiled kernels on disk, a file each. The cache only saves time, so a fault of the disk is a miss."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = 32


def _private_folder() -> Path:
    """Raises OSError if anybody else could plant code in it."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's may raise)
    root = Path(os.environ.get("UPSWEEP_CACHE_DIR") or Path(home, "upsweep"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root / f"kernels-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    _require_private(folder.lstat())
    return folder


def _require_private(status: os.stat_result) -> None:
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError("others can write to it")


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """None unless the entry is there, whole, and its key's own."""
    try:
        with (_private_folder() / key).open("rb") as file:
            _require_private(os.fstat(file.fileno()))
            seal, content = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    return content if seal == _seal(key, content) else None


def write(key: str, content: bytes) -> None:
    """The entry appears at once, so another process finds either all of it or none."""
    with suppress(OSError), tempfile.TemporaryDirectory(dir=(folder := _private_folder())) as drafts:
        draft = Path(drafts, key)
        draft.touch(mode=0o600)
        draft.write_bytes(_seal(key, content) + content)
        draft.replace(folder / key)
