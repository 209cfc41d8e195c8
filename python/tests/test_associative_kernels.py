"""Compiling a traced operator for the GPU, which needs no GPU, and the cache of its kernels on disk."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from any_operator import OPERATORS
from upsweep._associative import disk_cache, nvrtc
from upsweep._associative.operands import Operands
from upsweep._associative.tracing import sweep_of, trace


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UPSWEEP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / f"kernels-{os.geteuid()}"


def code_of(fn, elems):
    operands = Operands("test", fn, elems, 0)
    return sweep_of(operands, trace(operands), "inclusive", reverse=False, has_start=True, has_offsets=False).code


def tiling(state_bytes):
    """As program_gpu.cu prints it."""
    numbers = {"threads": 128, "resident": 4, "chunk_bits": 1, "state_bytes": state_bytes, "written_bytes": 64}
    numbers |= {"is_aligned": 1, "is_exclusive": 0, "is_total": 0}
    lines = [f"static constexpr unsigned {name} = {value};" for name, value in numbers.items()]
    return "\n".join([*lines, "static constexpr bool is_broadcast(unsigned array) { return array == 4; }"])


@pytest.mark.parametrize("architecture", [75, 90])
def test_the_package_has_all_that_nvrtc_needs(architecture):
    pytest.importorskip("cuda.pathfinder")

    def fn(p, q):
        rest = np.logaddexp(np.sqrt(abs(p[4])), np.log(q[4])) - np.maximum(np.exp(p[4]), np.log1p(q[4])) / -q[4]
        return *OPERATORS["mixed"][0](np, p, q), rest, np.minimum(p[5] // q[5], p[4].astype(np.int64)) ^ (q[5] >> 3)

    elems = *OPERATORS["mixed"][1]((5,)), np.ones(5, np.float16), np.ones(5, np.int64)
    assert nvrtc.cubin_of(code_of(fn, elems), tiling(32), architecture).startswith(b"\x7fELF")


def test_a_kernel_is_compiled_once_for_all_values_of_its_constants(cache, monkeypatch):
    sources = []
    monkeypatch.setattr(nvrtc, "_compile", lambda source, _: sources.append(source) or b"kernel %d" % len(sources))

    def kernel(join, constant, architecture=90):
        return nvrtc.cubin_of(code_of(lambda a, b: join(a, b) + constant, np.ones(3)), tiling(8), architecture)

    assert [kernel(np.add, 1.5), kernel(np.add, 2.5), kernel(np.maximum, 1.5)] == [
        b"kernel 1",
        b"kernel 1",
        b"kernel 2",
    ]
    assert kernel(np.add, 1.5, architecture=80) == b"kernel 3"
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert [kernel(np.add, 1.5), kernel(np.add, 1.5)] == [b"kernel 4"] * 2


def test_a_damaged_entry_is_a_miss(cache):
    disk_cache.write("other", b"another kernel")
    for damage in b"", b"\0" * 100, (cache / "other").read_bytes():
        disk_cache.write("key", b"kernel")
        assert disk_cache.read("key") == b"kernel"
        (cache / "key").write_bytes(damage)
        assert disk_cache.read("key") is None


def test_the_cache_is_private(cache):
    disk_cache.write("key", b"kernel")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache, *cache.iterdir())] == [0o700, 0o600]
    cache.chmod(0o777)
    disk_cache.write("later", b"kernel")
    assert (disk_cache.read("key"), (cache / "later").exists()) == (None, False)


def test_a_cache_that_cannot_be_made_is_left_out(tmp_path):
    (tmp_path / "cache").write_text("a file")
    disk_cache.write("key", b"kernel")
    assert disk_cache.read("key") is None


def test_a_reader_never_sees_half_an_entry():
    contents = [bytes([i]) * 200_000 for i in range(4)]

    def rewrite(content):
        disk_cache.write("key", content)
        return disk_cache.read("key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(rewrite, contents * 20)) <= set(contents)


@pytest.mark.gpu
def test_a_later_process_needs_no_compiler(cache):
    pytest.importorskip("cupy")
    script = "import cupy, upsweep; print(upsweep.associative_reduce(lambda a, b: a + b + 1, cupy.arange(5000)))"
    blocked = "import sys, cupy; cupy.arange(5000); sys.modules['cuda.pathfinder'] = None; " + script
    run = partial(subprocess.run, capture_output=True, text=True, check=False)
    assert "NVRTC, which was not found" in run([sys.executable, "-c", blocked]).stderr
    assert [run([sys.executable, "-c", each]).stdout for each in (script, blocked)] == [f"{4999 * 2501}\n"] * 2
    assert len(list(cache.iterdir())) == 1
