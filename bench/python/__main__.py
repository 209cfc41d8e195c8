"""Whole Python calls beside NumPy's, PyTorch's, CuPy's and JAX's, and the headers' compile time.

The arguments name the sections to run. `random` stands alone, and has options of its own: see `random --help`.
"""

import argparse
import os
import sys
from importlib.util import find_spec

from upsweep import _native


def run_random(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench random", description="Times random cases of about 256 MiB.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--functions", nargs="+", metavar="NAME", help="such as cumsum or argmax; by default, all")
    parser.add_argument("--cases", type=int, default=150, help="for each function")
    parser.add_argument("--worst", type=int, default=3, help="how many of each function's worst cases to show")
    options = parser.parse_args(arguments)
    if options.cases < 1:
        parser.error(f"--cases is {options.cases}, but must be at least 1")
    if not _native.gpu_available():
        print("Skipped random: there is no GPU")
        return
    import random_on_gpu

    known = list(random_on_gpu.FUNCTIONS)
    for name in options.functions or []:
        if name not in known:
            parser.error(f"--functions has {name!r}, but the functions are {', '.join(known)}")
    random_on_gpu.run(options.seed, options.functions or known, options.cases, options.worst)


def main(sections: list[str]) -> None:
    if sections[:1] == ["random"]:
        run_random(sections[1:])
        return
    if not sections or "python" in sections:
        import on_cpu

        on_cpu.run()
    if not sections or "compile" in sections:
        import compile_time

        compile_time.run()
    if not sections or "python-gpu" in sections:
        if not _native.gpu_available():
            print("\nSkipped python-gpu: there is no GPU")
        elif find_spec("cupy") is None:
            sys.exit("python-gpu needs CuPy, and PyTorch and JAX with CUDA")
        else:
            os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # three libraries share the GPU
            import on_gpu

            on_gpu.run()


main(sys.argv[1:])
