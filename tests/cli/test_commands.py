import json
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from helpers import ROOT, run

EXAMPLE = ROOT / "data" / "example.csv"
COMMAND = [sys.executable, "-m", "refcal_bayes"]


def test_fit_prints_the_design_the_readings_each_model_and_the_checks(tmp_path):
    done = run("fit", EXAMPLE, "--out", tmp_path, "--models", "simulated_1,simulated_3", "--benchmarks", "benchmark_1")
    assert done.exit_code == 0
    assert re.search(
        r"(?s)2 models on 1 benchmark.* harm.*Repeats.*Formats.*typos_k3.*simulated_1.*simulated_3.*Checks", done.stdout
    )
    assert "Sampling" in done.stderr
    header = "model,benchmark,condition,measure,mean,sd,lower,upper,p_positive,verdict,"
    header += "observed,boot_lower,boot_upper,n,ess,r_hat,ess_tail,reading,stands_out"
    assert (tmp_path / "estimates.csv").read_text().splitlines()[0] == header
    assert list(pd.read_csv(tmp_path / "checks.csv")) == ["check", "status", "detail"]


def test_a_failed_check_writes_its_results_and_exits_3(tmp_path):
    done = run("fit", EXAMPLE, "--out", tmp_path, "--models", "simulated_1", "--draws", 15, "--tune", 30, "--json")
    assert (done.exit_code, json.loads(done.stdout)["passed"]) == (3, False)
    assert run("gate", tmp_path, "--margin", 0.5).exit_code == 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "nowhere.csv"],
        ["fit", EXAMPLE, "--chains", "0"],
        ["fit", EXAMPLE, "--spec", "nowhere.toml"],
        ["report", EXAMPLE, "--benchmarks", "mmlu"],
        ["report", ROOT / "data"],
        ["plan", "--effect", "2", "--accuracy", "0.8", "--format-rate", "0.03"],
        ["simulate", "-o", "x.csv", "--scenario", "huge"],
        ["calibrate", "--scenarios", "tinny"],
    ],
)
def test_bad_input_exits_2_with_a_message(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(*arguments)
    assert done.exit_code == 2
    assert "Error: " in done.stderr


def test_the_gate_turns_at_the_largest_limits(example_folder, example):
    lower, upper = example.estimates.query("measure == 'beyond_format' and benchmark == '(all)'")[
        ["lower", "upper"]
    ].max()
    margins = [lower - 1e-4, lower + 1e-4, upper - 1e-4, upper + 1e-4]
    assert [run("gate", example_folder, "--margin", margin).exit_code for margin in margins] == [4, 5, 5, 0]


def test_only_sampling_imports_a_sampler(example_copy, tmp_path):
    commands = [
        ["report", str(EXAMPLE), "--out", str(tmp_path / "boot")],
        *([name, str(example_copy)] for name in ("report", "compare", "explain")),
        ["plot", str(example_copy), "ranks", "--format", "png"],
    ]
    script = f"""
import sys
from refcal_bayes.cli.main import main
for command in {commands!r}:
    main(command, standalone_mode=False)
sys.exit(bool({{"pymc", "pytensor", "nutpie"}} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
    assert (tmp_path / "boot" / "figures" / "heatmap.png").is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_while_sampling_exits_130_and_leaves_the_earlier_fit(example_copy):
    before = (example_copy / "posterior.nc").read_bytes()
    command = [*COMMAND, "fit", EXAMPLE, "--out", example_copy, "--tune", "100000"]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("Sampling" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (example_copy / "posterior.nc").read_bytes() == before


@pytest.mark.parametrize(
    "page", ["README.md", "docs/tutorial.md", "docs/api.md", "docs/doses.md", "docs/free-text.md", "data/README.md"]
)
def test_the_documented_commands_work(page, tmp_path, monkeypatch):
    for folder in ("data", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / page).read_text("utf-8"), {}
    commands = re.findall(r"^(?:uv run )?refcal-bayes (.*)$", text, re.MULTILINE)
    programs = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert commands or programs
    for command in commands:
        command += " --variants reference" * command.startswith("sensitivity")  # its refits have tests of their own
        assert run(*shlex.split(command, comments=True)).exit_code == (4 if "exits with 4" in command else 0), command
    for code in programs:
        exec(code, names)
    assert (tmp_path / "data" / "example.csv").read_bytes() == EXAMPLE.read_bytes()


def test_the_reference_names_every_command_and_option():
    from refcal_bayes.cli.main import main

    text = (ROOT / "docs" / "commands.md").read_text("utf-8")
    options = {
        option.opts[0] for command in main.commands.values() for option in command.params if option.opts[0][0] == "-"
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) - {"--help", "--version", "--all-items"} == options
    assert all(f"## {name}" in text for name in main.commands)
