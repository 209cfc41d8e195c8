"""The programs of examples/python, on files written by the usual libraries."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples/python"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (np.array([[50, 50, 51, 52]], np.uint8), [[0, 0, 128, 255]]),
        (np.array([[5000, 5000, 5001, 5002]], np.uint16), [[0, 0, 32768, 65535]]),
        (np.array([[[50] * 3, [50] * 3, [51] * 3, [52] * 3]], np.uint8), [[0, 0, 128, 255]]),
    ],
    ids=["grey", "deep", "colour"],
)
def test_equalize(run, tmp_path, pixels, expected):
    Image.fromarray(pixels).save(tmp_path / "in.png")
    run("equalize.py", tmp_path / "in.png", tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert np.asarray(image).tolist() == expected


def test_matrix_market(run, tmp_path):
    lines = ["%%MatrixMarket matrix coordinate real symmetric", "% row 2 is empty", "3 3 2", "3 1 -4", "1 1 1.5", ""]
    (tmp_path / "in.mtx").write_bytes("\r\n".join(lines).encode())
    assert run("matrix_market.py", tmp_path / "in.mtx", tmp_path / "out.npz") == ["3 x 3, 3 entries, infinity norm 5.5"]
    assert scipy.sparse.load_npz(tmp_path / "out.npz").toarray().tolist() == [[1.5, 0, -4], [0, 0, 0], [-4, 0, 0]]


def test_sample(run, tmp_path):
    (tmp_path / "weights.txt").write_text("0\r\n1\r\n0\r\n3\r\n0\r\n", encoding="utf-8-sig")
    summary, draws = run("sample.py", tmp_path / "weights.txt", "--draws", 4000)
    assert summary == "5 weights, with the mean 0.8"
    assert np.bincount(np.array(draws.split(), int)) == pytest.approx([0, 1000, 0, 3000], rel=0.1)


def test_nerf_finds_the_surfaces(run, device):
    pytest.importorskip("torch")
    assert float(run("nerf.py", device)[0].split()[-1]) < 0.05


def test_advantages_stop_at_the_end_of_an_episode(run):
    pytest.importorskip("jax")
    assert run("advantages.py") == ["0.5 0.0 0.625 0.5", "-0.546875 -0.1875 1.25 7.0"]


def test_mamba_learns(device):
    pytest.importorskip("torch")
    # It sets PyTorch's default device, so it gets a process of its own.
    output = subprocess.check_output([sys.executable, EXAMPLES / "mamba.py", device], text=True)
    assert float(output.split()[-1]) > 0.95


def test_kalman_agrees_with_the_loop(run):
    sensor, filtered, gap = (float(line.split()[-1]) for line in run("kalman.py"))
    assert filtered < 0.8 * sensor
    assert gap < 1e-10


def test_viterbi_finds_the_best_of_all_paths(run):
    rolls, model = "6663666121435241", runpy.run_path(str(EXAMPLES / "viterbi.py"))
    paths = np.indices([2] * len(rolls)).reshape(len(rolls), -1).T
    scores = model["START"][paths[:, 0]] + model["SWITCH"][paths[:, :-1], paths[:, 1:]].sum(1)
    scores += model["ROLL"][paths, np.array(list(rolls), int) - 1].sum(1)
    assert run("viterbi.py", rolls)[1] == "".join("FL"[state] for state in paths[scores.argmax()]) == "L" * 7 + "F" * 9


def test_running_variance_does_not_cancel(run):
    exact, ours, usual = (float(line.split()[-1]) for line in run("running_variance.py"))
    assert ours == pytest.approx(exact, abs=0.002)
    assert usual != pytest.approx(exact, abs=1)
