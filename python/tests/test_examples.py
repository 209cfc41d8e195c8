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
    (tmp_path / "text.txt").write_text("a b a b\r\na b a c\r\n", encoding="utf-8-sig")
    lines = run("sample.py", tmp_path / "text.txt", "--lines", 100, "--words", 20)
    text = "\n".join(lines)
    assert text.count("a b") / text.count("a c") == pytest.approx(3, rel=0.2)
    assert not any(pair in text for pair in ("a a", "b b", "b c", "c b", "c c"))
    assert run("sample.py", tmp_path / "text.txt", "--lines", 2, "--words", 20) == lines[:2]
    assert "a c" not in "\n".join(run("sample.py", tmp_path / "text.txt", "--top-p", 0.7))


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


def test_hugging_faces_mamba_agrees(device):
    pytest.importorskip("transformers")
    output = subprocess.check_output([sys.executable, EXAMPLES / "hugging_face_mamba.py", device], text=True)
    differences = dict(line.split(": the greatest relative difference is ") for line in output.splitlines())
    assert list(differences) == ["logits", "gradients", "decoded logits"]
    assert all(0 < float(difference) < 1e-4 for difference in differences.values())  # 0 would be its own scan


def test_graph_attention_trains_to_one_digest(run, device):
    pytest.importorskip("torch")
    first, second = (run("graph_attention.py", device) for _ in range(2))
    assert first == second
    assert float(first[0].split()[-1]) > 0.95


def test_routing_gives_what_asking_every_expert_does(run):
    loads, difference = run("experts.py")
    assert sum(map(int, loads.split()[4:])) == 1024
    assert float(difference.split()[-1]) < 1e-12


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
