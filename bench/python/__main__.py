"""Whole Python calls beside NumPy's, PyTorch's, CuPy's and JAX's, and the headers' compile time.

The arguments name the sections to run.
"""

import os
import sys
from importlib.util import find_spec

from upsweep import _native


def main(sections: list[str]) -> None:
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
