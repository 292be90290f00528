import io
import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import flipped, row, table
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

import refcal_bayes as rb
from refcal_bayes.reporting.figures.catalogue import BY_LEVEL, CAPTIONS
from refcal_bayes.reporting.figures.numerals import Numerals
from refcal_bayes.reporting.figures.style import labels, style


def assert_legible(figure):
    """No text leaves the figure or runs into another."""
    figure.draw_without_rendering()
    hidden = set()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            hidden |= {tick.label1 for tick in axis.majorTicks + axis.minorTicks if not low <= tick.get_loc() <= high}
            hidden |= {tick.label1 for tick in axis.majorTicks[len(axis.get_majorticklocs()) :]}
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in hidden]
    boxes = [(text, text.get_window_extent().padded(-1)) for text in dict.fromkeys(texts)]
    for text, box in boxes:
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), text
    upright = [(text, box) for text, box in boxes if text.get_rotation() % 90 == 0]
    for (first, one), (second, other) in itertools.combinations(upright, 2):
        assert not one.overlaps(other), (first, second)


OF_DOSES = ["dose_response", "flip_predictors"]


@pytest.mark.parametrize("name", [name for name in CAPTIONS if name not in (*OF_DOSES, "prompts")])
def test_the_examples_figures_are_legible(example, name):
    assert_legible(rb.plot(example, name))


@pytest.mark.parametrize("models", [1, 14])
def test_the_figures_of_doses_are_legible(models):
    outcomes = rb.simulate("doses-stopping", models=models).outcomes
    outcomes["model"] = "organisation/" + outcomes["model"].astype(str) + "-instruct-2027-preview"
    outcomes["characters_changed_by_the_edit"] = outcomes["dose"] * (1 + outcomes["item_id"].astype(int) % 3)
    result = rb.report(outcomes, resamples=100, stops="all")
    for name in OF_DOSES:
        assert_legible(rb.plot(result, name))


@pytest.mark.parametrize("name", [name for name in (*BY_LEVEL, "heatmap") if name not in (*OF_DOSES, "prompts")])
@pytest.mark.parametrize(("models", "edits"), [(1, 30), (23, 2), (2, 7)])
def test_many_and_long_names_are_legible(name, models, edits):
    rng = np.random.default_rng(0)
    conditions = ["fmt_a", *(f"a_rather_long_perturbation_{n}_name" for n in range(edits))]
    outcomes = pd.concat(
        flipped(
            rng.random(60) < 0.7,
            f"organisation/Модель-模型-{n}-instruct-2027-preview",
            **{c: rng.random(60) < 0.2 for c in conditions},
        )
        for n in range(models)
    )
    assert_legible(rb.plot(rb.report(outcomes, resamples=100), name))


def test_the_figure_of_many_prompts_is_legible():
    outcomes = rb.simulate(models=14, benchmarks=1, items=40).outcomes.drop(columns="family")
    outcomes["model"] = "organisation/" + outcomes["model"].astype(str) + "-instruct-2027-preview"
    outcomes["condition"] = "template_" + outcomes["condition"].astype(str)
    assert_legible(
        rb.plot(rb.report(outcomes.filter(regex="^(?!prompt_hash)"), baseline="none", resamples=100), "prompts")
    )


def test_shortened_names_stay_distinct():
    assert len(set(labels([f"{'a' * 60}{n}{'z' * 60}" for n in range(3)]))) == 3


def test_the_plotted_points_are_the_estimates(example):
    axes = rb.plot(example, by="benchmark", conditions=["typos_k3"], benchmarks=["benchmark_3", "benchmark_1"]).axes[0]
    points = next(line for line in axes.lines if line.get_marker() == "o").get_xdata()
    expected = [100 * row(example, "typos_k3", "beyond_format", benchmark=f"benchmark_{n}")["mean"] for n in (3, 1)]
    assert points == pytest.approx(expected)


def test_a_negative_part_steps_back_and_is_hatched():
    result = rb.report(table(baseline="1" * 10, repeat_1="0" + "1" * 9, fmt_a="00000" + "1" * 5, edit="00" + "1" * 8))
    bars = [bar for bar in rb.plot(result, "decomposition").axes[0].findobj(PolyCollection) if bar.get_paths()]
    spans = [(*bar.get_paths()[0].vertices[:2, 0].round(6), bool(bar.get_hatch())) for bar in bars]
    assert spans == [(0, 10, False), (10, 50, False), (50, 20, True)]


def test_arms_with_different_models_are_not_drawn_as_one_pool():
    outcomes = rb.simulate("doses-walk", models=3).outcomes
    in_both = outcomes.groupby("model", observed=True)["identifier"].transform("nunique") == 2
    for rows, pooled in ((outcomes, False), (outcomes[in_both], True)):
        figure = rb.plot(rb.report(rows, resamples=100), "dose_response")
        assert ("All models" in [axes.get_ylabel() for axes in figure.axes]) == pooled


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_numerals_look_like_typeset_text_and_stay_text_in_an_svg(weight):
    text = "−12.3, +45.6"

    def ink(artist):
        figure = Figure(figsize=(2, 0.5), dpi=200, layout="none")
        figure.add_artist(artist)
        (canvas := FigureCanvasAgg(figure)).draw()
        return figure, 255.0 - np.asarray(canvas.buffer_rgba())[..., 0]

    with style():
        figure, pieced = ink(Numerals(0.5, 0.5, text, "black", 14, weight))
        _, typeset = ink(Text(0.5, 0.5, text, size=14, weight=weight, ha="center", va="center"))
        figure.savefig(svg := io.StringIO(), format="svg")
    assert np.corrcoef(pieced.ravel(), typeset.ravel())[0, 1] > 0.9
    assert f">{text}<" in svg.getvalue()
