"""The command, as a user runs it."""

import io
import os
import pickle
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import upsweep as up
from definition import assert_same, noise
from strategies import arrays
from upsweep._command import files, main, tiles

COMMAND = [sys.executable, "-m", "upsweep"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers
    yield
    up.set_num_threads(None)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 150)
    monkeypatch.setattr(tiles, "LEAST_WIDTH", 4)
    monkeypatch.setattr(files, "WINDOW", 256)


def computed(x, *arguments):
    np.save("in.npy", x)
    assert main([*arguments, "in.npy", "-o", "out.npy"]) == 0
    return np.load("out.npy")


@given(x=arrays(), data=st.data(), exclusive=st.booleans())
def test_tiles_give_the_bits_of_one_call(small_tiles, x, data, exclusive):
    axis = data.draw(st.none() | st.integers(-max(x.ndim, 1), max(x.ndim - 1, 0)))
    options = [] if axis is None else ["--axis", str(axis)]
    assert_same(computed(x, "reduce", *options), up.reduce(x, axis=axis))
    assert_same(computed(x, "scan", *options, *["--exclusive"] * exclusive), up.scan(x, axis=axis, exclusive=exclusive))


def test_options(small_tiles, device):
    x, where = noise((300, 7), np.uint8), ["--device", device, "--threads", "1"]
    expected = up.scan(x, "max", axis=0, exclusive=True, initial=9)
    assert_same(computed(x, "scan", "--op=max", "--axis=0", "--exclusive", "--initial=9", *where), expected)
    assert_same(computed(x, "reduce", *where), x.sum())
    assert_same(computed(x[:0], "reduce", *where), x[:0].sum())
    assert_same(computed(x, "sort", *where), np.sort(x))
    assert_same(computed(x, "sort", "--axis=0", *where), np.sort(x, 0))


@pytest.mark.parametrize(("order", "options"), [("F", []), ("C", ["--axis=0"])])
def test_a_strided_tile_holds_few_of_the_file_s_pages(monkeypatch, order, options):
    def mapped_bytes():
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        return sum(1024 * int(status[kind].split()[0]) for kind in ("RssFile", "RssShmem"))

    def bounds_noting_memory(array):
        seen.append(mapped_bytes())
        return np.lib.array_utils.byte_bounds(array)

    seen, x = [], np.ones((2048, 8192), np.float32, order)
    monkeypatch.setattr(files, "byte_bounds", bounds_noting_memory)
    assert computed(x, "scan", *options).max() == (len(x) if options else x.size)
    assert max(seen) - seen[0] < x.nbytes / 4


def test_without_an_output_it_prints(capsys):
    np.save("in.npy", [3, 1, 2])
    assert [main([command, "in.npy"]) for command in ("scan", "reduce", "sort")] == [0, 0, 0]
    assert capsys.readouterr() == ("[3 4 6]\n6\n[1 2 3]\n", "")


def test_printing_keeps_every_digit(capsys):
    np.save("in.npy", [0.1, 0.2])
    assert main(["scan", "in.npy"]) == 0
    assert capsys.readouterr().out.split() == ["[0.1", "0.30000000000000004]"]


def test_the_output_may_be_the_input_and_keeps_its_mode(tmp_path):
    np.save("in.npy", [1, 2])
    (tmp_path / "in.npy").chmod(0o640)
    assert main(["scan", "in.npy", "-o", "in.npy"]) == 0
    assert (np.load("in.npy").tolist(), (tmp_path / "in.npy").stat().st_mode & 0o777) == ([1, 3], 0o640)


def saved(x, save=np.save):
    save(file := io.BytesIO(), x)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text


GOOD = saved(np.ones(100))


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (None, [], "in.npy: No such file"),
        (b"", [], "truncated"),
        (GOOD[:40], [], "truncated"),
        (GOOD[:-1], [], "truncated"),
        (GOOD.replace(b"'shape': (", b"'shape': ["), [], "damaged"),
        (pickle.dumps([1, 2]), [], "pickle"),
        (saved(np.array([{}])), [], "pickled"),
        (saved(np.ones(2), np.savez), [], ".npz"),
        (saved(np.array(["a"])), [], "<U1"),
        (with_header(b"-" * 9000 + b"1"), [], "header is damaged (it cannot be parsed)"),
        (saved(np.int64([1])), ["--initial", "9007199254740993.5"], "holds integers"),
        (saved(np.int64([1])), ["--initial", "1e-400"], "holds integers"),
        (GOOD, ["--initial", "1e400"], "too large"),
        (GOOD, ["--axis", "1"], "axis 1 is out of bounds"),
        (GOOD, ["--op", "xor"], "not defined for float64"),
        (GOOD, ["--op", "min", "--exclusive"], "initial"),
        (GOOD, ["--threads", "0"], "--threads is 0"),
        (GOOD, ["-o", "nowhere/out.npy"], "cannot write nowhere/out.npy: No such file"),
        (GOOD, ["-o", "."], "not a regular file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_one_line_and_changes_nothing(tmp_path, capsys, content, options, words):
    if content is not None:
        (tmp_path / "in.npy").write_bytes(content)
    (tmp_path / "out.npy").write_text("earlier")
    assert main(["scan", "in.npy", "-o", "out.npy", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} <= {"in.npy", "out.npy"}


@pytest.mark.skipif(up._native.gpu_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error(capsys):
    np.save("in.npy", [1])
    assert main(["scan", "in.npy", "--device", "gpu"]) == 1
    assert "a GPU was asked for, but there is none" in capsys.readouterr().err


def test_gpu_libraries_that_do_not_import_are_an_error(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(up._native, "gpu_available", lambda: True)
    monkeypatch.syspath_prepend(tmp_path)
    for library in "cupy", "torch":
        (tmp_path / f"{library}.py").write_text("raise ImportError('no driver')")
        monkeypatch.delitem(sys.modules, library, raising=False)
    np.save("in.npy", [1])
    assert main(["scan", "in.npy", "--device", "gpu"]) == 1
    assert "neither can be imported" in capsys.readouterr().err


def test_a_signal_leaves_no_output(tmp_path):
    np.save("in.npy", [1])
    stops_midway = (
        "import signal, upsweep._command as c;"
        "c.tiles.copy = lambda *_: signal.raise_signal(signal.SIGTERM);"
        "c.main(['scan', 'in.npy', '-o', 'out.npy'])"
    )
    assert subprocess.run([sys.executable, "-c", stops_midway]).returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


def test_a_terminal_gets_a_progress_bar():
    np.save("in.npy", [1])
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "scan", "in.npy", "-o", "out.npy"], stderr=terminal, check=True)
    assert b"#] 100%" in os.read(screen, 1000)


def test_info():
    lines = subprocess.check_output([*COMMAND, "info"], text=True).splitlines()
    assert [line.split()[0] for line in lines] == ["upsweep", "CPU:", "GPU:", "Packages:"]


@pytest.mark.parametrize("text", ["9007199254740993.0", "9.007199254740993e15", "9_007_199_254_740_993"])
def test_initial_keeps_every_digit_of_an_integer(text):
    assert computed(np.int64([0]), "reduce", "--initial", text) == 2**53 + 1


def test_initial_keeps_the_sign_of_a_zero_and_may_be_infinite():
    assert_same(computed(np.float64([-0.0]), "scan", "--initial=-0.0"), [-0.0])
    assert_same(computed(np.float64([1]), "scan", "--op=max", "--exclusive", "--initial=-inf"), [-np.inf])


def test_another_format_s_suffix_draws_a_warning(capsys):
    np.save("in.npy", [1, 2])
    assert main(["scan", "in.npy", "-o", "out.csv"]) == 0
    assert "warning: out.csv is in NumPy's .npy format" in capsys.readouterr().err
    assert np.load("out.csv").tolist() == [1, 3]


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_pipes_in_and_out(tmp_path, source):
    x = noise(100_003)
    output = subprocess.check_output([*COMMAND, "scan", source, "-o", "-"], input=saved(x))
    assert_same(np.load(io.BytesIO(output)), up.cumsum(x))
    assert list(tmp_path.iterdir()) == []


def test_a_pipe_that_is_named_as_a_file_is_refused_for_what_it_is():
    ended = subprocess.run([*COMMAND, "scan", "-", "-o", "/dev/stdout"], input=saved(noise(3)), capture_output=True)
    assert b"not a regular file; - names the standard output" in ended.stderr
