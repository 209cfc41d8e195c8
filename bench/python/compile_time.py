"""What the headers add to a user's build."""

import os
import subprocess
from functools import partial
from pathlib import Path

from timing import print_head, print_row, race

_COMMAND = ["g++", "-std=c++20", "-O2", "-c", "-xc++", "-", "-o", os.devnull, f"-I{Path(__file__).parents[2]}/include"]


def _compile(header: str, namespace: str) -> None:
    source = f"#include <{header}>\nvoid scan(float* x, int n) {{ {namespace}::inclusive_scan(x, x + n, x); }}"
    subprocess.run(_COMMAND, input=source, text=True, check=True)


def run() -> None:
    print_head("Compiling one scan with g++ -O2, seconds", "upsweep", "std")
    contenders = partial(_compile, "upsweep/upsweep.hpp", "upsweep"), partial(_compile, "numeric", "std")
    print_row("inclusive_scan", *race(contenders, rounds=5))
