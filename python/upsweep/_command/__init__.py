"""The command `upsweep`: its arguments, and what it says when it fails."""

import argparse
import math
import signal
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from .. import __version__, _native, get_num_threads, set_num_threads
from .._float_mode import in_ieee_mode
from .._fold import OPERATORS
from .._sorting import sort
from . import devices, files, tiles


def number(text: str) -> int | Decimal:
    """With every digit, until the dtype is known."""
    float(text)  # which refuses what is no number
    return int(text) if text.lstrip("+-").isdigit() else Decimal(text)


def _initial(given: int | Decimal | None, *, is_integer: bool) -> float | None:
    if not isinstance(given, Decimal):
        return given
    if given.is_finite() and math.isinf(given):
        raise ValueError(f"--initial is {given}, which is too large for any dtype")
    if not (is_integer and given.is_finite()):
        return float(given)
    if given != int(given):
        raise ValueError(f"--initial is {given}, but the result holds integers")
    return int(given)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="upsweep", description="Scans, reduces and sorts NumPy's .npy files.")
    parser.add_argument("--version", action="version", version=f"upsweep {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in (
        ("scan", "running totals of a file of any size"),
        ("reduce", "totals of a file of any size"),
        ("sort", "sort a file that fits in memory"),
    ):
        add = commands.add_parser(name, help=purpose, description=purpose).add_argument
        add("input", metavar="IN.npy", help="a file, a pipe, or - for standard input")
        add("-o", "--output", metavar="OUT.npy", help="a file, or - for standard output; default: print a summary")
        if name == "sort":
            add("--axis", type=int, default=-1, help="default: the last")
        else:
            add("--axis", type=int, help="default: the flattened array")
            add("--op", choices=OPERATORS, default="sum", help="default: sum")
            add("--initial", type=number, metavar="NUMBER", help="what every line starts from")
        if name == "scan":
            add("--exclusive", action="store_true", help="leave each item out of its own total")
        add("--device", choices=("cpu", "gpu", "cuda"), default="cpu", help="a GPU needs CuPy or PyTorch; default: cpu")
        add("--threads", type=int, metavar="N", help="default: as many as `upsweep info` shows")
    commands.add_parser("info", help="the back ends that were found")
    return parser


def _info() -> None:
    print(f"upsweep {__version__}")
    print(f"CPU: {_native.simd_target()}, {get_num_threads()} threads")
    print(f"GPU: {_native.describe_gpu()}")
    print(f"Packages: {', '.join(devices.installed('numpy', 'torch', 'cupy', 'jax', 'mpi4py'))}")


def _compute(arguments: argparse.Namespace) -> None:
    if arguments.threads is not None and not 1 <= arguments.threads <= _native.most_threads:
        raise ValueError(f"--threads is {arguments.threads}, but must be from 1 to {_native.most_threads}")
    set_num_threads(arguments.threads)
    source = files.read(arguments.input)
    device = devices.Device(arguments.command, arguments.device)
    if arguments.command == "sort":
        with files.writing(arguments.output) as create:
            ordered = device.fetch(sort(device.send(source), arguments.axis))
            create(ordered.shape, ordered.dtype, False)[...] = ordered
        return
    form = "total" if arguments.command == "reduce" else "exclusive" if arguments.exclusive else "inclusive"
    is_integer = source.dtype.kind in "biu" and OPERATORS[arguments.op].kinds != "f"
    initial = _initial(arguments.initial, is_integer=is_integer)
    job = tiles.Job(source, arguments.axis, arguments.op, form, initial, device)
    with files.writing(arguments.output) as create:
        job.run(create(job.shape, job.dtype, job.is_fortran))


def _warn_of_suffix(output: str | None) -> None:
    if output is not None and (suffix := Path(output).suffix).lower() not in ("", ".npy"):
        print(f"upsweep: warning: {output} is in NumPy's .npy format, despite its {suffix}", file=sys.stderr)


@in_ieee_mode
def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # unwinding removes a partial output
        if signal.getsignal(stop) is not signal.SIG_IGN:
            signal.signal(stop, lambda received, _: sys.exit(128 + received))
    try:
        if arguments.command == "info":
            _info()
        else:
            _compute(arguments)
            _warn_of_suffix(arguments.output)
    except (MemoryError, OSError, RuntimeError, TypeError, ValueError) as error:
        cause = " ".join(str(error).splitlines()) or type(error).__name__
        print(cause if cause.startswith("upsweep.") else f"upsweep: {cause}", file=sys.stderr)
        return 1
    return 0
