"""NumPy arrays, and the command's files."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from timing import print_head, print_row, race

import upsweep

_RANDOM = np.random.default_rng(1)

# A child's ru_maxrss starts from its parent's, so the child reads its own peak.
_WITH_PEAK = "import sys; from upsweep._command import main; {}; print(open('/proc/self/status').read())"


def _large() -> None:
    print_head("float32 cumsum with out=, milliseconds", "upsweep", "NumPy", "vs NumPy")
    for label, shape, axis in (
        ("2^26", (2**26,), 0),
        ("(4096, 4096), last axis", (4096, 4096), 1),
        ("(4096, 4096), first axis", (4096, 4096), 0),
    ):
        x = _RANDOM.random(shape, np.float32)
        out = np.ones_like(x)
        ours, theirs = race([partial(library.cumsum, x, axis, out=out) for library in (upsweep, np)])
        print_row(label, ours * 1e3, theirs * 1e3, theirs / ours)


def _small() -> None:
    print_head("cumsum of 100 items, microseconds", "upsweep", "NumPy", "time vs NumPy")
    for dtype in "float32", "float64", "int64":
        x = (100 * _RANDOM.random(100)).astype(dtype)
        for label, out in (dtype, None), (f"{dtype}, with out=", np.empty_like(x)):
            ours, theirs = race([partial(library.cumsum, x, out=out) for library in (upsweep, np)], rounds=51)
            print_row(label, ours * 1e6, theirs * 1e6, ours / theirs)


def _seconds_and_peak(statement: str, *arguments: str | Path) -> tuple[float, float]:
    start = time.perf_counter()
    status = subprocess.check_output([sys.executable, "-c", _WITH_PEAK.format(statement), *arguments], text=True)
    return time.perf_counter() - start, int(status.split("VmHWM:")[1].split()[0]) / 1024


def _command() -> None:
    print_head("upsweep scan of a float32 file", "seconds", "peak MiB", "NumPy, seconds", "NumPy, peak MiB")
    with_numpy = "import numpy; numpy.save(sys.argv[2], numpy.load(sys.argv[1]).cumsum(0))"
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
        for label, shape in ("2^25", (2**25,)), ("2^28", (2**28,)), ("(2^14, 2^14), first axis", (2**14, 2**14)):
            np.save(source, _RANDOM.random(shape, np.float32))
            ours = _seconds_and_peak("assert main() == 0", "scan", source, "--axis=0", "-o", target)
            print_row(label, *ours, *_seconds_and_peak(with_numpy, source, target))


def run() -> None:
    _large()
    _small()
    _command()
