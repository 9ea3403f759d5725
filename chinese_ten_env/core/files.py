"""Reading files as people save them, and writing files so that a crash leaves them whole."""

import codecs
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .encodings import decoded
from .errors import InputError


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """The text of a file, less any BOM, with plain line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Is it the right file?")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        # By the line: an older editor may have added a comment in a local code page.
        text = "".join(map(decoded, data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` with `content`, or leave it as it was. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(path)
    if target.parent == Path("/dev") or (target.exists() and not target.is_file()):
        target.write_bytes(data)  # A pipe or a device, such as /dev/stdout, must not be replaced.
        return
    target = target.resolve()  # Nor must a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Make `folder` and hold it. The system drops the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(refusal) from None
    with lock:
        yield
