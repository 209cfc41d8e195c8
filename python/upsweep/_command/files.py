"""The command's input and output, both mapped into memory."""

import mmap
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.format import open_memmap

from .._types import Array, DTypeLike, Shape

WINDOW = 2**24  # bytes
_MARGIN = 2**21  # the kernel maps a page's neighbours with it

# What NumPy's words mean for the user.
_CAUSES = {
    "greater than file size": "it is truncated",
    "EOF": "it is truncated",
    "Python objects": "it holds pickled objects",
    "magic string": "it is a pickle, an .npz archive or some other file that is not .npy",
}


def read(path: Path) -> Array:
    try:
        return open_memmap(path, "r")
    except OSError as error:
        raise OSError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # NumPy evaluates the header, so a damaged one can raise anything
        cause = next((cause for words, cause in _CAUSES.items() if words in str(error)), f"it is damaged ({error})")
        raise ValueError(f"cannot read {path}: {cause}") from None


def copy(target: Array, source: Array) -> None:
    """One of the two is part of a mapped file. However it is strided, few of the file's pages are held at a time."""
    in_file = target if isinstance(target, np.memmap) else source
    if in_file.size == 0:
        return
    low, high = byte_bounds(in_file)
    if high - low > WINDOW:
        axis = int(np.argmax(np.where(np.array(in_file.shape) > 1, in_file.strides, 0)))
        for halves in zip(np.array_split(target, 2, axis), np.array_split(source, 2, axis), strict=True):
            copy(*halves)
        return
    target[...] = source
    mapping: Array = in_file
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    origin = np.frombuffer(mapping, np.uint8).ctypes.data
    start = max(0, (low - origin - _MARGIN) // mmap.PAGESIZE * mmap.PAGESIZE)
    mapping.madvise(mmap.MADV_DONTNEED, start, high - origin + _MARGIN - start)  # what was written is kept


@contextmanager
def writing(path: Path | None) -> Iterator[Callable[[Shape, DTypeLike, bool], Array]]:
    """Yields a function that creates the output. If the block ends well, that is moved to `path`, or else printed."""
    try:
        target = None if path is None else path.resolve()
        if target is not None and target.exists() and not target.is_file():
            raise OSError("it is not a regular file")
        with TemporaryDirectory(prefix=".upsweep-", dir=None if target is None else target.parent) as folder:
            draft = Path(folder, "draft.npy")

            def create(shape: Shape, dtype: DTypeLike, is_fortran: bool) -> Array:
                array = open_memmap(draft, "w+", dtype=dtype, shape=shape, fortran_order=is_fortran)
                with draft.open("r+b") as file:  # a mapping that meets a full disk is a crash
                    os.posix_fallocate(file.fileno(), 0, draft.stat().st_size)
                return array

            yield create
            if target is None:
                with np.printoptions(floatmode="unique"):
                    print(read(draft)[()])
                return
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path or 'the result'}: {error.strerror or error}") from None
