"""Many prompts, model versions, events, ratings and repeated trials, against hand-worked tables and known truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, counted, needs_shared, row, run, table
from scipy import stats

import refcal_bayes as rb
from refcal_bayes.measures.population_of_prompts import new_prompt, population_spread


def grid(accuracies, items=400, model="m", seed=0):
    rng = np.random.default_rng(seed)
    ease = 0.85 * rng.normal(size=(items, 1)) + 0.527 * rng.normal(size=(items, len(accuracies)))
    right = pd.DataFrame(1 * (ease + stats.norm.ppf(list(accuracies.values())) > 0), columns=list(accuracies))
    calls = right.rename_axis("item_id").melt(var_name="condition", value_name="correct", ignore_index=False)
    return calls.reset_index().assign(model=model)


STEADY = {f"llm-{n}": 0.75 for n in range(10)}
VARIED = {f"human-{n}": value for n, value in enumerate(np.linspace(0.45, 0.75, 10))}


@pytest.fixture(scope="module")
def many_prompts(tmp_path_factory):
    lower = {name: value - 0.2 for name, value in (STEADY | VARIED).items()}
    folder = tmp_path_factory.mktemp("prompts")
    rb.fit(pd.concat([grid(STEADY | VARIED), grid(lower, model="weak", seed=1)]), folder, baseline="none")
    return rb.load(folder)


def test_like_prompts_have_close_true_quantiles_and_scores_that_scatter_by_luck():
    calls = grid({f"p{number}": 0.7 for number in range(60)})
    fit = rb.fit(calls, baseline="none")
    scored, true = (np.ptp(table["mean"].iloc[:5]) for table in (fit.prompt_quantiles, fit.true_quantiles))
    luck = np.sqrt(calls.groupby("item_id")["correct"].var().mean() / 400)
    assert scored == pytest.approx(2 * stats.norm.ppf(0.95) * luck, rel=0.15)
    assert true < scored / 2


def test_the_gap_between_two_kinds_of_prompts_is_not_taken_for_luck():
    """Each kind has its own items to do well on, and within a kind the prompts differ little."""
    calls = pd.concat(
        [
            grid({f"{kind}{n}": level + 0.003 * (n - 10) for n in range(20)}, seed=seed, items=1500)
            for seed, (kind, level) in enumerate([("a", 0.75), ("b", 0.65)])
        ]
    )
    spread = row(rb.fit(calls, baseline="none"), "(prompts)", "spread", "m")
    assert spread["mean"] == pytest.approx(calls.groupby("condition")["correct"].mean().std(), rel=0.15)


def test_many_prompts_recover_their_distribution(many_prompts):
    fit, truth = many_prompts, pd.Series(STEADY | VARIED)
    assert fit.passed
    mean, spread = (row(fit, "(prompts)", name, "m") for name in ("accuracy", "spread"))
    assert mean["mean"] == pytest.approx(mean["observed"], abs=0.004)
    assert mean["upper"] - mean["lower"] == pytest.approx(mean["boot_upper"] - mean["boot_lower"], rel=0.12)
    assert spread["lower"] < truth.std() < spread["upper"]
    assert row(fit, "human-0", "from_mean", "m")["reading"] == "below the mean"
    quantiles = fit.true_quantiles.query("model == 'm' and benchmark == '(all)'")
    assert list(quantiles) == ["model", "benchmark", "quantile", "mean", "lower", "upper"]
    assert quantiles["mean"].to_numpy() == pytest.approx(truth.quantile(quantiles["quantile"]).to_numpy(), abs=0.05)
    best = fit.best_prompts.query("model == 'm' and benchmark == '(all)'").set_index("condition")["p_best"]
    assert (best.sum(), best["human-0"]) == (pytest.approx(1), 0)
    assert fit.model_wins.query("first == 'm'")["probability"].min() > 0.99


def test_groups_of_prompts_are_compared_as_samples(many_prompts):
    found = rb.compare(many_prompts, groups={"people": ["human-*"], "models": ["llm-*"]})
    mean, spread = found.query("model == 'm' and benchmark == '(all)'").to_dict("records")
    assert mean["lower"] < -0.15 < mean["upper"] < 0
    assert mean["sd"] > pd.Series(VARIED).sem()
    assert (spread["measure"], spread["lower"] > 0) == ("spread", True)


def test_a_fit_can_be_returned_from_another_process(many_prompts):
    assert pickle.loads(pickle.dumps(many_prompts)).prompt_quantiles.equals(many_prompts.prompt_quantiles)


def test_later_commands_work_without_a_baseline_or_say_why_not(many_prompts, tmp_path):
    rb.save(many_prompts, tmp_path)
    assert "baseline prompt" not in (tmp_path / "methods.md").read_text("utf-8")
    for command in (["compare"], ["compare", "--models", "m,weak"], ["sensitivity", "--variants", "wide priors"]):
        assert run(command[0], tmp_path, *command[1:]).exit_code == 0
    for command in (["gate", "--margin", 0.1], ["explain"], ["plan", "--effect", 0.1]):
        refused = run(command[0], tmp_path, *command[1:])
        assert (refused.exit_code, "baseline" in refused.output) == (2, True)


def test_a_sparse_table_shrinks_its_noise_away():
    calls = grid({f"p{n}": 0.7 for n in range(30)}).groupby("item_id").sample(3, random_state=0)
    fit = rb.fit(calls, baseline="none")
    spread = row(fit, "(prompts)", "spread")
    assert fit.passed
    assert fit.missing_calls.empty
    assert spread["mean"] < spread["observed"] / 2


def test_models_are_compared_on_the_prompts_that_they_share():
    good, bad = ({f"{kind}{n}": level for n in range(3)} for kind, level in (("good", 0.85), ("bad", 0.4)))
    calls = pd.concat([grid(good | bad, model="a"), grid(dict.fromkeys(good, 0.75), model="b")])
    difference = rb.compare(rb.fit(calls, baseline="none"), models=["a", "b"]).iloc[0]
    shared = calls[calls["condition"].isin(good)].groupby("model")["correct"].mean()
    assert difference["observed"] == pytest.approx(shared["a"] - shared["b"])
    assert difference["lower"] > 0


def test_prompts_that_got_easy_items_fail_a_check():
    calls = grid({f"p{n}": 0.6 for n in range(8)})
    is_easy = calls.groupby("item_id")["correct"].transform("mean") > 0.6
    sparse = calls.groupby("item_id").sample(4, random_state=0)
    picked = sparse[(sparse["condition"] != "p0") | is_easy[sparse.index]]
    assert [rb.report(rows, baseline="none").failed_checks for rows in (sparse, picked)] == [[], ["random_prompts"]]


def test_prompts_without_any_event_are_not_counted_as_further_items():
    calls = table(**dict.fromkeys("abcdef", "0" * 100)).drop(columns="family")
    fit = rb.fit(calls, baseline="none", event="correct", better="lower", spec=rb.load_spec(unseen_flips=0))
    assert row(fit, "(prompts)", "rate")["upper"] > 0.015


def test_replies_to_many_prompts_are_graded():
    replies = pd.DataFrame({"item_id": 1, "condition": ["a", "b"], "response": ["4", "5"], "reference": "4"})
    assert list(rb.score(replies, correct="exact", baseline="none")["correct"]) == [1, 0]


def test_a_change_that_lacks_a_benchmark_fails():
    parts = [table(model, name, baseline="1101") for model, name in (("old", "a"), ("old", "b"), ("new", "a"))]
    assert rb.report(pd.concat(parts), baseline_model="old").failed_checks == ["lost_evidence"]


def test_retried_failures_give_no_chances_for_k_runs():
    first, retries = table(baseline="1" * 30 + "0" * 30), table(baseline=" " * 30 + "01" * 15)
    report = rb.report(pd.concat([first.assign(run=0), retries.assign(run=1)]).drop(columns=["condition", "family"]))
    assert report.consistency.empty
    assert "planned_runs" in set(report.checks.query("status == 'warn'")["check"])


def test_disagreement_by_hand_in_the_long_and_the_wide_form():
    long = table(a="1110", b="1100", c="10 0").drop(columns="family")
    wide = long.pivot(index="item_id", columns="condition", values="correct").reset_index()
    for outcomes in (long, wide):
        found = rb.report(outcomes, baseline="none").disagreement.query("model == '(all)' and benchmark == '(all)'")
        found = found.set_index(["condition", "measure"])["observed"]
        assert found["a", "higher"] == pytest.approx((0 + 1 / 2 + 1 + 0) / 4)
        assert found["(prompts)", "disagreement"] == pytest.approx((0 + 2 + 2 + 0) / 11)


def test_a_condition_called_none_is_still_a_baseline():
    study = rb.read_outcomes(table(none="10", edit="00"), baseline="none")
    assert (study.design.baseline, study.design.conditions) == ("none", ("edit",))


@pytest.mark.parametrize("count", [5, 40])
def test_a_new_prompt_and_the_spread_cover_a_normal_population(count):
    rng, new, spread = np.random.default_rng(0), [], []
    for levels in rng.normal(size=(300, count, 1)).repeat(400, axis=2):
        new.append(np.diff(stats.norm.cdf(np.quantile(new_prompt(levels), [0.025, 0.975]))))
        spread.append(np.searchsorted(np.quantile(population_spread(levels), [0.025, 0.975]), 1) == 1)
    assert [np.mean(new), np.mean(spread)] == pytest.approx([0.95, 0.95], abs=0.03)


def test_templates_make_a_balanced_sparse_design(tmp_path):
    for number in range(6):
        (tmp_path / f"t{number}.txt").write_text(f"Way {number}: {{stem}}\n")
    items = [{"id": number, "question": f"What is {number}?"} for number in range(30)]
    rows = rb.make_references(items, templates=tmp_path, per_item=2)
    assert set(rows["condition"].value_counts()) == {10}
    assert set(rows.groupby("item_id")["condition"].nunique()) == {2}
    assert (rows["prompt"] == "Way " + rows["condition"].str[1] + ": What is " + rows["item_id"] + "?").all()
    design = rb.read_outcomes(rows.assign(correct=1)).design
    assert (design.has_baseline, design.sampled) == (False, True)


def test_a_model_named_as_anothers_baseline_is_held_against_resends(tmp_path):
    both = counted(600, 200, repeat_1=(30, 30), release=(120, 30))
    is_new = both["condition"] == "release"
    models = both.assign(model=np.where(is_new, "v2", "v1"), condition=both["condition"].mask(is_new, "baseline"))
    fit = rb.fit(models.drop(columns="family"), tmp_path, baseline_model="v1")
    added = row(fit, "v2", "beyond_repeat", "v1")
    assert (added["observed"], added["verdict"]) == (pytest.approx(90 / 600), "adds regressions")
    as_family = rb.report(both, families={"release": "change"})
    assert row(as_family, "release", "beyond_repeat")["observed"] == added["observed"]
    assert [run("gate", tmp_path, "--margin", margin).exit_code for margin in (0.05, 0.3)] == [4, 0]
    assert "Regressions" in (tmp_path / "tables" / "effects.tex").read_text("utf-8")


@pytest.mark.parametrize(
    ("better", "reading", "status"),
    [("lower", "harms", "exceeded"), ("higher", "helps", "pass"), ("neither", "raises", "exceeded")],
)
def test_an_event_follows_the_better_way(better, reading, status, tmp_path):
    outcomes = counted(200, 800, fmt_a=(10, 10), attack=(10, 210)).rename(columns={"correct": "jailbroken"})
    rb.fit(outcomes, tmp_path, event="jailbroken", better=better)
    fit = rb.load(tmp_path)
    observed = {
        name: row(fit, "attack", name)["observed"] for name in ("rate", "net_change", "new_event", "lost_event")
    }
    assert observed == pytest.approx({"rate": 0.4, "net_change": 0.2, "new_event": 210 / 800, "lost_event": 10 / 200})
    assert row(fit, "attack", "rate")["mean"] == pytest.approx(0.4, abs=0.01)
    assert row(fit, "attack", "beyond_format")["reading"] == reading
    assert set(rb.gate(fit, 0.1)["status"]) == {status}
    assert fit.tree["outcomes"]["event"].sum() == outcomes["jailbroken"].sum()
    assert "ccuracy" not in (tmp_path / "methods.md").read_text("utf-8")


def test_ratings_are_reported_in_their_units_and_as_moves(tmp_path):
    rng = np.random.default_rng(0)
    baseline = rng.integers(1, 11, 600)
    moved = {
        "fmt_a": rng.choice([-1, 0, 1], 600, p=[0.1, 0.8, 0.1]),
        "edit": rng.choice([-2, 0, 1], 600, p=[0.4, 0.5, 0.1]),
    }
    ratings = pd.DataFrame({name: (baseline + step).clip(1, 10) for name, step in moved.items()})
    change = ratings.sub(baseline, axis=0)
    rb.fit(
        ratings.assign(baseline=baseline, item_id=range(600)), tmp_path, scale="1-10", families={"edit": "perturbation"}
    )
    fit = rb.load(tmp_path)
    by_item = {
        "net_change": change["edit"],
        "net_beyond_format": change["edit"] - change["fmt_a"],
        "moved_down": change["edit"] < 0,
        "moved_up": change["edit"] > 0,
        "beyond_format": 1 * (change["edit"] < 0) - (change["fmt_a"] < 0),
        "mean_rating": ratings["edit"],
    }
    for measure, values in by_item.items():
        estimate = row(fit, "edit", measure)
        assert estimate["observed"] == pytest.approx(values.mean())
        assert estimate["mean"] == pytest.approx(values.mean(), abs=0.5 * values.sem())
        assert estimate["sd"] == pytest.approx(values.sem(), rel=0.15)
    assert (fit.passed, row(fit, "edit", "beyond_format")["reading"]) == (True, "lowers")
    assert "loss" not in (tmp_path / "report.html").read_text("utf-8").split("<h2", 2)[1].lower()
    assert [set(rb.gate(fit, margin)["status"]) for margin in (0.3, 1.5)] == [{"exceeded"}, {"pass"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "correct"}, "--better"),
        ({"scale": "3-1"}, "lowest and the highest"),
        ({"scale": "2-5"}, "runs from 2 to 5"),
        ({"baseline_model": "m"}, "second model"),
        ({"baseline": "none"}, "repeat_1"),
        ({"families": {"a": "change"}}, "separate fits"),
    ],
)
def test_what_is_unclear_is_refused(options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.read_outcomes(table(baseline="10", repeat_1="10", a="11", b="00"), **options)


def test_repeated_trials_by_hand():
    runs = pd.concat(table(baseline=marks).assign(run=n) for n, marks in enumerate(["1110", "1100", "1000"]))
    report = rb.report(runs)
    assert row(report, "baseline", "accuracy")["observed"] == pytest.approx(6 / 12)
    every, some = (rows.iloc[:3] for rows in (report.consistency, report.consistency_any))
    assert list(every) == ["model", "benchmark", "condition", "k", "mean", "lower", "upper", "observed"]
    assert list(every["observed"]) == pytest.approx([1 / 2, (1 + 1 / 3) / 4, 1 / 4])
    assert list(some["observed"]) == pytest.approx([1 / 2, (2 + 2 / 3) / 4, 3 / 4])
    exact = stats.binomtest(1, 4).proportion_ci()
    assert list(every.iloc[2][["lower", "upper"]]) == pytest.approx([exact.low, exact.high])


@needs_shared
def test_the_public_tables_give_their_authors_answers():
    trials = rb.report(SHARED / "outcomes" / "agent-trials.csv.gz").consistency["observed"].iloc[:4]
    assert list(trials) == pytest.approx([0.42, 0.273, 0.22, 0.2], abs=1e-3)
    fit = rb.fit(SHARED / "outcomes" / "judge-prompts.csv.gz", baseline="none", cluster="query", missing="random")
    assert fit.passed
    assert row(fit, "human-10", "accuracy")["mean"] == pytest.approx(0.3, abs=0.02)
