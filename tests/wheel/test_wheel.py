"""An installed wheel. `./dev wheel` runs this in an environment that holds nothing else but NumPy."""

import doctest
import os
import re
import subprocess
import sys
import tempfile
import unittest
from importlib.metadata import distribution
from pathlib import Path

import upsweep

PACKAGE = Path(upsweep.__file__).parent
BINARIES = sorted(PACKAGE.rglob("*.so*"))

# This takes Highway's dispatch, its sort and oneTBB's threads.
WORK = """
import numpy as np, upsweep
x = np.random.default_rng(1).integers(2**30, size=2**21)
assert np.array_equal(upsweep.cumsum(x), x.cumsum()) and np.array_equal(upsweep.sort(x), np.sort(x))
"""


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


class Wheel(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def library(self, name: str, source: str, *needed: Path | str) -> Path:
        """Builds a library as another package would carry it."""
        flags = "-shared", "-fPIC", f"-Wl,-soname,{name},-rpath,{self.folder}", "-o", self.folder / name
        output_of(os.environ.get("CXX", "c++"), *flags, "-xc++", "-", "-xnone", *needed, given=source)
        return self.folder / name

    def test_the_first_example_of_the_readme_runs(self) -> None:
        readme = (Path(__file__).parents[2] / "README.md").read_text()
        first = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0]
        session = doctest.DocTestParser().get_doctest(first, {}, "README.md", None, 0)
        failed, attempted = doctest.DocTestRunner(verbose=False).run(session)
        self.assertEqual((failed, attempted > 0), (0, True))

    def test_the_command_runs(self) -> None:
        self.assertIn(f"upsweep {upsweep.__version__}", output_of(Path(sys.executable).with_name("upsweep"), "info"))

    def test_it_loads_no_library_of_the_system_s_but_those_of_the_language(self) -> None:
        loaded = output_of(sys.executable, "-c", WORK + "print(open('/proc/self/maps').read())")
        paths = {Path(path) for path in re.findall(r"/.*/lib(?:upsweep|hwy|tbb).*", loaded)}
        self.assertEqual({path.parent for path in paths}, {PACKAGE.resolve() / "lib"})

    def test_it_exports_no_symbol_of_its_libraries(self) -> None:
        names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", *BINARIES).split()
        self.assertIn("PyInit__native", names)
        theirs = re.compile(r"_Z[A-Z]*(3hwy|3tbb)|TBB_|_*cuda")
        self.assertEqual([name for name in names if theirs.match(name)], [])

    def test_newer_releases_of_its_libraries_load_after_it(self) -> None:
        release = upsweep.__version__.rpartition(".")[0]
        for name in "libhwy.so.1", "libhwy_contrib.so.1", "libtbb.so.12", f"libupsweep.so.{release}":
            with self.subTest(name):
                newer = self.library(name, "int novelty() { return 7; }")
                user = self.library("libuser.so", 'int novelty(); extern "C" int use() { return novelty(); }', newer)
                program = WORK + f"import ctypes; print(ctypes.CDLL('{user}').use())"
                self.assertEqual(output_of(sys.executable, "-c", program), "7\n")

    def test_other_releases_that_were_loaded_first_are_not_called(self) -> None:
        traps = """
            namespace hwy { void GetChosenTarget() { __builtin_trap(); } }
            namespace tbb::detail::d1 { class task_arena_base; }
            namespace tbb::detail::r1 { void max_concurrency(const d1::task_arena_base*) { __builtin_trap(); } }
        """
        other = self.library("libother.so", traps)
        output_of(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{other}', ctypes.RTLD_GLOBAL)" + WORK)

    def test_nor_is_a_program_s_own_release_of_upsweep(self) -> None:
        trap = """namespace upsweep::detail {
            struct ieee_mode { ieee_mode(); };
            ieee_mode::ieee_mode() { __builtin_trap(); }
        }"""
        versions = self.folder / "versions"
        versions.write_text(f"upsweep_{upsweep.__version__.rpartition('.')[0]} {{ global: *; }};")
        other = self.library("libother.so", trap, f"-Wl,--version-script={versions}")
        output_of(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{other}', ctypes.RTLD_GLOBAL)" + WORK)

    def test_it_installs_nothing_beside_its_package_and_command(self) -> None:
        files = [file for file in distribution("upsweep").files or () if file.parts[-2:] != ("bin", "upsweep")]
        self.assertEqual({file.parts[0] for file in files}, {"upsweep", f"upsweep-{upsweep.__version__}.dist-info"})

    def test_it_carries_the_licences(self) -> None:
        texts = {
            file.name: file.read_text() for file in distribution("upsweep").files or () if "licenses" in file.parts
        }
        self.assertIn("Apache License", texts["LICENSE"])
        self.assertIn("oneTBB", texts["NOTICE"])
        self.assertIn("Redistribution and use", texts["LICENSE.nanobind"])
        self.assertIn("MIT License", texts["LICENSE.robin-map"])

    def test_it_carries_the_headers_for_nvrtc(self) -> None:
        self.assertTrue((PACKAGE / "include/algorithms/program/program_kernel.cuh").is_file())


if __name__ == "__main__":
    unittest.main()
