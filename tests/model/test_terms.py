import msgspec
import numpy as np
import pytest
from helpers import row, table

import refcal_bayes as rb
from refcal_bayes.likelihoods.axes import background_shares
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.model.model import prepare_model
from refcal_bayes.model.shared_items import model_families
from refcal_bayes.model.terms import usual_terms
from refcal_bayes.spec import Priors


@pytest.fixture(scope="module")
def study():
    return rb.read_outcomes(rb.simulate("small", models=3, benchmarks=2, items=60).outcomes)


def described(study, **settings):
    """All that the engine is given, by name."""
    model = prepare_model(study, rb.load_spec(**settings))
    prior, parts = model.prior, {}
    for placed, slices in model.sliced_terms():
        parts[placed.term.name] = np.exp(prior.log_median[slices.effects])
    matrix = {"weights": abs(model.term_matrix).sum(), "item_sample": abs(model.item_sample).sum()}
    scalars = {"tail_df": prior.tail_df, "power": model.posterior.likelihood_power}
    return parts | matrix | scalars | {"spread": prior.spread, "offset": model.parameters.offset}


PLACES = ("model", "benchmark", "cell")
EFFECTS = {
    "new_failure_mean": {"offset"},
    "recovery_mean": {"offset"},
    "accuracy_mean": {"offset"},
    "family_sd": {"family_effect"},
    "common_sd": {"common_effect", "weights"},
    "accuracy_sd": {"accuracy_intercept"},
    "slope_sd": {"baseline_slope"},
    "main_scale": {f"{place}_{term}" for place in PLACES for term in ("churn", "effect", "accuracy")},
    "format_scale": {"format_effect"},
    "perturbation_scale": {"perturbation_effect"},
    "interaction_scale": {f"{place}_{term}" for place in PLACES for term in ("family", "condition")}
    | {"baseline_slope_condition"},
    "prompt_scale": set(),  # it needs a study without a baseline
    "scale_spread": {"spread"},
    "tail_df": {"tail_df"},
    "shared_items": {"item_sample"},
    "background_share": {"weights"},
    "prior_power": {"spread", "family_effect", "baseline_slope", "accuracy_intercept", "loading_intercept", "shape"},
    "likelihood_power": {"power"},
}


@pytest.mark.parametrize("setting", Priors.__struct_fields__)
def test_each_prior_setting_changes_what_it_names_and_nothing_else(study, setting):
    usual = getattr(Priors(), setting)
    value = not usual if isinstance(usual, bool) else usual + 0.5
    before, after = described(study), described(study, **{setting: value})
    changed = {name for name in after if not np.array_equal(before.get(name), after[name])}
    assert changed == EFFECTS[setting]
    if len(changed) == 1 and (name := changed.pop()).endswith(("_effect", "_slope", "_intercept")):
        assert after[name] == pytest.approx(value)


def test_every_usual_term_has_real_dimensions():
    """A misspelled one would make the term drop out in silence."""
    model = prepare_model(rb.read_outcomes(rb.simulate("doses-walk", models=2, items=20).outcomes), rb.Spec())
    for term in usual_terms(model.likelihoods, Priors()):
        assert {*term.dims, *(term.scale_dims or ())} <= set(model.labels), term.name


def test_a_terms_prior_does_not_depend_on_the_order_of_its_dimensions(study):
    def variances(dims):
        term = rb.Term("extra", dims, 0.2, ("direction", "family"), has_scale_factor=True)
        model = prepare_model(study, rb.load_spec(add_terms=[term]))
        log_multipliers = np.random.default_rng(0).normal(size=len(model.prior.spread))
        return model.posterior.matrix.power(2) @ model.prior.scales(log_multipliers) ** 2

    assert variances(("prompt", "model", "direction")) == pytest.approx(variances(("direction", "model", "prompt")))


@pytest.mark.parametrize("kinship", [0, 1])
def test_families_of_models_are_found_only_where_they_exist(kinship):
    rng, family = np.random.default_rng(0), np.array([0, 0, 0, 1, 1, 1])
    residuals = (
        rng.normal(size=(6, 400, 8)) + rng.normal(size=(400, 8)) + kinship * rng.normal(size=(2, 400, 8))[family]
    )
    contrasts = model_families(residuals.reshape(-1, 8), np.arange(6).repeat(400), np.tile(np.arange(400), 6))
    assert len(contrasts) == kinship
    for contrast in contrasts:
        assert abs(np.corrcoef(contrast, family)[0, 1]) > 0.99


def test_an_added_term_is_sampled_and_stored_and_a_dropped_one_is_gone(study, tmp_path):
    size = {"model": dict(zip(study.models, (-1, 0, 1), strict=True))}
    term = rb.Term("size_slope", ("direction",), 0.5, covariate=size)
    rb.fit(study, tmp_path, add_terms=[term], drop_terms=["cell_*"])
    fit = rb.load(tmp_path)
    assert fit.tree["posterior"]["size_slope"].dims == ("chain", "draw", "direction")
    assert not [name for name in fit.tree["posterior"] if name.startswith("cell_")]
    assert "size_slope" in (tmp_path / "methods.md").read_text("utf-8").replace("\\", "")
    assert msgspec.to_builtins(fit.spec.terms.add_terms[0]) == msgspec.to_builtins(term)
    assert row(fit, "typos_k3", "beyond_format")["sd"] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop_terms": ["model_efect"]}, "Did you mean 'model_effect'"),
        ({"add_terms": [rb.Term("x", ("modl",), 1)]}, "Did you mean 'model'"),
        ({"add_terms": [rb.Term("x", ("prompt",), 1, target="accuracy")]}, "act on nothing"),
        ({"add_terms": [rb.Term("x", (), 1)] * 2}, "same name"),
        (
            {"add_terms": [rb.Term("x", (), 1, covariate={"model": {"nobody": 1}})]},
            "no value for the model 'simulated_1'",
        ),
        ({"add_terms": [rb.Term("new_failure", (), 1)]}, "needs that name"),
        ({"add_terms": [rb.Term("x", ("prompt",), 1, ("model",))]}, "scale for each model"),
    ],
)
def test_a_change_that_would_be_lost_is_refused(study, settings, message):
    with pytest.raises(rb.InputError, match=message):
        rb.fit(study, **settings)


@pytest.mark.parametrize(("edits", "weights"), [(8, [1 / 2, 1 / 3, *[1 / 4] * 6]), (9, [31 / 108] * 9)])
def test_many_perturbations_share_one_weight_on_the_background(edits, weights):
    """With half a flip added to each count, the edits have 2, 3, 4 and more times the format's rate."""
    counts = {"fmt_a": 9.5} | {f"edit_{times}": 10 * times - 0.5 for times in range(2, 2 + edits)}
    study = rb.read_outcomes(table(baseline="1", **dict.fromkeys(counts, "1")))
    prompts = likelihoods_of(study, Priors())[0].prompts
    flips = np.array([[counts[name] for name in prompts.names]])
    shares = background_shares(study, prompts, Priors(), flips, np.full(flips.shape, 199))
    assert shares[0].values == pytest.approx([1, *weights])
