"""Compiles the kernel of a program. The native module calls this when a GPU first needs one."""

import ctypes
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .. import _native
from . import disk_cache
from .cuda_source import cuda_source

_OPTIONS = "-std=c++20", "-default-device", "--fmad=false"

# What detail/core/standard.hpp asks of libcu++.
_STANDARD = (
    *("array", "bit", "complex", "concepts", "cstddef", "cstdint"),
    *("functional", "iterator", "limits", "type_traits", "utility"),
)


@cache
def _headers() -> dict[str, bytes]:
    folder = Path(_native.__file__).with_name("include")
    ours = {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*.*"))}
    return ours | {f"cuda/std/{name}": b'#include "algorithms/program/standard_subset.hpp"\n' for name in _STANDARD}


@cache
def _library() -> ctypes.CDLL:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (ImportError, RuntimeError) as cause:
        raise RuntimeError(
            "on a GPU, an operator is compiled by NVRTC, which was not found; install cuda-pathfinder and "
            f"nvidia-cuda-nvrtc ({cause})"
        ) from cause


def _strings(texts: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*texts)


def _compile(source: str, options: Sequence[str]) -> bytes:
    nvrtc, program, headers = _library(), ctypes.c_void_p(), _headers()

    def output(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    included = _strings(list(headers.values())), _strings([name.encode() for name in headers])
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"operator.cu", len(headers), *included)
    try:
        if status := nvrtc.nvrtcCompileProgram(program, len(options), _strings([x.encode() for x in options])):
            log = output("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"NVRTC could not compile the operator (status {status}): {log}")
        return output("CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def cubin_of(code: bytes, tiling: str, architecture: int, afresh: bool = False) -> bytes:
    """NVRTC's release is no part of the key. It changes no result, and finding it takes longer than all of a hit."""
    source, options = cuda_source(code, tiling), (*_OPTIONS, f"-arch=sm_{architecture}")
    key = hashlib.sha256(repr((source, options, _headers())).encode()).hexdigest()
    if afresh or (cubin := disk_cache.read(key)) is None:
        disk_cache.write(key, cubin := _compile(source, options))
    return cubin
