import csv
import html
import json
import os
import re
import subprocess

import pandas as pd
import pytest
from helpers import HOSTILE, program, run, table

import refcal_bayes as rb

NUMBER = r"[+−]?\d+\.\d"
TRIPLE = re.compile(rf"({NUMBER})%? \[({NUMBER}), ({NUMBER})\]")


def plain(latex):
    for markup, text in (("$-$", "−"), ("{[}", "["), ("{]}", "]"), (r"\%", "%"), (r"\_\allowbreak{}", "_")):
        latex = latex.replace(markup, text)
    return latex


def triples(text):
    return [tuple(float(part.replace("−", "-")) for part in found) for found in TRIPLE.findall(text)]


@pytest.fixture
def estimates(example_folder):
    rows = pd.read_csv(example_folder / "estimates.csv").set_index(["model", "benchmark", "condition", "measure"])
    return (100 * rows[["mean", "lower", "upper"]]).round(1).apply(tuple, axis=1).sort_index()


@pytest.mark.parametrize("name", ["methods.md", "methods.tex", "report.html"])
def test_the_prose_gives_the_numbers_of_the_estimates(example_folder, estimates, name):
    text = plain((example_folder / name).read_text("utf-8"))
    pooled = estimates["(all)", "(all)"]
    expected = []
    for edit in ("drop_stopwords", "typos_k3", "sequence_spaces"):
        excess = pooled[edit, "beyond_format"]
        adds = excess[1] > 0 and excess[2] > 1
        measures = [
            "accuracy",
            "net_beyond_format",
            "new_failure",
            "beyond_format",
            *["attributable_share"] * int(adds),
        ]
        expected += [pooled[edit, measure] for measure in (*measures, "beyond_new_format", "net_beyond_new_format")]
    expected += [pooled["baseline", "accuracy"], pooled["(repeat)", "new_failure"], pooled["(format)", "new_failure"]]
    assert triples(text[text.index("drop_stopwords harms") : text.index("Recoveries fully masked")]) == expected


@pytest.mark.parametrize("name", ["effects", "by_model", "by_benchmark", "masking"])
def test_the_latex_tables_give_the_numbers_of_the_estimates(example_folder, estimates, name):
    text = plain((example_folder / "tables" / f"{name}.tex").read_text("utf-8"))
    lines = [line for line in text.splitlines() if TRIPLE.search(line)]
    assert len(lines) >= 5
    for line in lines:
        cells = [cell.strip() for cell in line.split("&")]
        place = {"by_model": (cells[0], "(all)"), "by_benchmark": ("(all)", cells[0])}.get(name, ("(all)", "(all)"))
        condition = cells[name.startswith("by_")].replace("Repeats", "(repeat)").replace("Formats", "(format)")
        wanted = (
            ["new_failure", "recovery", "net_change", "masked_share", "net_beyond_format"]
            if name == "masking"
            else ["net_beyond_format", "new_failure", "beyond_format"]
        )
        own = estimates[(*place, condition)]
        assert triples(line) == [own[measure] for measure in wanted if measure in own]


def test_the_methods_describe_this_very_fit(tmp_path):
    fit = rb.fit(
        rb.simulate("tiny").outcomes, tmp_path, spec=rb.load_spec(family_sd=1.25), seed=41, chains=3, rope=0.02
    )
    text = (tmp_path / "methods.md").read_text("utf-8")
    for fact in (
        "SD 1.25",
        "seed 41",
        "3 chains",
        "±2.0",
        f"{fit.estimates['r_hat'].max():.3f}",
        fit.provenance.versions["nutpie"],
    ):
        assert fact in text


def test_the_latex_compiles_with_hostile_names(hostile_folder, tmp_path):
    assert run("report", hostile_folder, "--out", tmp_path).exit_code == 0
    assert run("sensitivity", tmp_path, "--variants", "reference").exit_code == 0
    inputs = "".join(rf"\input{{tables/{path.name}}}" for path in (tmp_path / "tables").iterdir())
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{array,booktabs}\begin{document}\input{methods}"
        + inputs
        + r"\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    latex = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, [program("bibtex"), "paper"], latex, latex):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert "undefined" not in done.stdout


def test_hostile_names_stay_text(hostile_folder):
    page = (hostile_folder / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert all(name in html.unescape(page) for name in HOSTILE)
    assert r"\<b\>x\</b\> \& \$y_1\$" in (hostile_folder / "methods.md").read_text("utf-8")
    assert [path.name for path in hostile_folder.parent.iterdir()] == ["results"]
    assert all(name in run("compare", hostile_folder).stdout for name in HOSTILE)
    assert run("plot", hostile_folder, "beyond_format", "--format", "svg").exit_code == 0
    drawing = html.unescape((hostile_folder / "figures" / "beyond_format.svg").read_text("utf-8"))
    assert all(word in drawing for name in HOSTILE for word in name.split())  # long names wrap at spaces


def test_no_csv_field_is_a_formula(hostile_folder):
    fields = {
        field
        for path in hostile_folder.glob("*.csv")
        for line in csv.reader(path.read_text("utf-8").splitlines())
        for field in line
    }
    assert {"'=1+1", "'=cmd", "'-2+3"} <= fields
    assert not [field for field in fields if re.match(r"[=+@]|-(?![\d.]+(e-\d+)?$)", field)]


def test_escape_codes_do_not_reach_the_terminal(tmp_path):
    table("\x1b[31mred", baseline="10", edit="01").to_csv(tmp_path / "o.csv", index=False)
    assert r"\x1b[31mred" in run("report", tmp_path / "o.csv", "--out", tmp_path).stdout


def test_a_failed_check_tops_the_page(tmp_path):
    rb.report(table(baseline="11", edit="10").assign(prompt_hash=list("abab")), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("A check failed") < page.index("marked as applied") < page.index("<h1>")


PROBE = """<iframe src="report.html" style="width:%dpx;height:900px;border:0" onload="
  const page = this.contentDocument, head = page.querySelectorAll('th')[2];
  const column = () => [...head.closest('table').tBodies[0].rows].map(row => parseFloat(row.cells[2].textContent))
    .filter(value => !isNaN(value));
  head.click(); const up = column(); head.click();
  document.body.textContent = JSON.stringify({
    up, down: column(), overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].filter(image => image.naturalWidth > 0).length, bold: page.querySelectorAll('b').length})
"></iframe>"""


@pytest.mark.parametrize("width", [1300, 360])
def test_the_page_in_a_browser(hostile_folder, tmp_path, width):
    page = (hostile_folder / "report.html").read_text("utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    (tmp_path / "report.html").write_text(page, "utf-8")
    (tmp_path / "probe.html").write_text(PROBE % width)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        program("chromium"),
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(re.search(r"\{\"up\".*\}", output)[0])
    assert seen["up"] == sorted(seen["up"]) == seen["down"][::-1]
    assert (seen["overflow"], seen["images"], seen["bold"]) == (0, 9, 0)
