"""What goes wrong around a command loses nothing, and what it saves gives nothing away."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import ROOT, run, table

import refcal_bayes as rb

COMMAND = [sys.executable, "-m", "refcal_bayes"]
SMALL = table(baseline="1110" * 5, fmt_a="1100" * 5, edit="0101" * 5)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_runs_with_no_writable_home_no_compiler_and_no_terminal(tmp_path):
    SMALL.to_csv(tmp_path / "t.csv")
    (tmp_path / "home").write_text("not a folder, so not even root can write in it")
    environment = {"HOME": str(tmp_path / "home"), "PATH": "", "TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    script = "import refcal_bayes as rb, pymc; assert rb.fit('t.csv', 'results').passed"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("stage", "sent", "status"),
    [("Preparing", signal.SIGINT, 130), ("Writing", signal.SIGINT, 130), ("Writing", signal.SIGKILL, -9)],
)
def test_an_interruption_leaves_the_earlier_results(example_copy, tmp_path, stage, sent, status):
    SMALL.to_csv(tmp_path / "t.csv")
    before = contents(example_copy)
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "cold")} if stage == "Preparing" else {}
    with subprocess.Popen(
        [*COMMAND, "fit", tmp_path / "t.csv", "--out", example_copy],
        env=os.environ | cold,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(stage in line for line in process.stderr)
        time.sleep(2 if cold else 0.2)
        process.send_signal(sent)
        assert process.wait(20) == status
    assert before.items() <= contents(example_copy).items()


def test_a_full_disk_gets_a_message_and_leaves_the_earlier_results(example, example_copy, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(example_copy)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(rb.InputError, match="No space left"):
        rb.save(example, example_copy)
    assert contents(example_copy) == before


def test_no_command_overwrites_its_input(tmp_path):
    SMALL.to_csv(tmp_path / "estimates.csv")
    SMALL.to_csv(tmp_path / "calibration.csv")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "estimates.csv")
    for name, *command in (
        ["estimates.csv", "fit", "-o", tmp_path],
        ["calibration.csv", "calibrate", "-o", tmp_path],
        ["link.csv", "collect", "--model", "m", "--benchmark", "b", "-o", tmp_path / "estimates.csv"],
    ):
        assert "overwrite its own input" in run(*command, tmp_path / name).stderr


def test_results_hold_no_prompts_responses_or_paths(tmp_path):
    folder = tmp_path / "private-name"
    folder.mkdir()
    SMALL.assign(prompt="private prompt", response="private reply", user="private user").to_csv(folder / "t.csv")
    assert run("fit", folder / "t.csv", "-o", folder / "out").exit_code == 0
    leaks = [b"private", os.fsencode(ROOT), os.fsencode(sys.prefix)]
    assert not [path for path, data in contents(folder / "out").items() if any(leak in data for leak in leaks)]
