"""The log-likelihood of each item, for leave-one-out. It would be large to store, so it is computed when wanted."""

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.errors import InputError
from refcal_bayes.likelihoods.choice import likelihoods_of
from refcal_bayes.model.model import prepare_model
from refcal_bayes.model.variables import flat_draws
from refcal_bayes.outcomes.study import Study
from refcal_bayes.results.fit import FitSource, load_with_warning
from refcal_bayes.storage.layout import DRAW, LOG_LIKELIHOOD

_TOLERANCE = 1e-5  # of the total, since the draws are stored in single precision
_ANOTHER_MODEL = (
    "This fit was made by release {}, whose model or stored draws differ from today's, so its log-likelihood "
    "cannot be computed again. Fit it again."
)


def compute_log_likelihood(fit: FitSource) -> xr.DataTree:
    """The fit's tree with a `log_likelihood` group, for `az.loo` and `az.compare`.

    An observation is all calls on one item, of every model and condition. With clusters it is a whole cluster.
    """
    fit = load_with_warning(fit)
    study, tree = fit.study, fit.tree.copy()
    if not all(likelihood.is_of_calls for likelihood in likelihoods_of(study, fit.spec.priors)):
        raise InputError(
            "The likelihood of scores, and of a full grid of prompts, describes each cell's summaries and not single "
            "items, so there is nothing to leave out."
        )
    posterior = tree["posterior"].to_dataset()
    unscaled = [name for name in map(str, posterior) if f"{name}_scale" not in posterior]
    model = prepare_model(study, fit.spec, without_scales=unscaled)
    another_model = InputError(_ANOTHER_MODEL.format(fit.provenance.versions["refcal-bayes"]))
    try:
        effects, _ = flat_draws(model, posterior)
    except LookupError as error:
        raise another_model from error

    dim, labels, members = _observations(study)
    values = np.zeros((*effects.shape[:2], len(labels)))
    shares = [members @ likelihood.unit_shares for likelihood in model.likelihoods]
    for chain, of_chain in enumerate(effects):
        for (likelihood, draws), share in zip(model.rows(model.on_these_items(of_chain)), shares, strict=True):
            for draw, rows in enumerate(draws):
                values[chain, draw] += share @ likelihood.kernel(rows)[0]

    stored = tree["sample_stats"][LOG_LIKELIHOOD].to_numpy() / fit.spec.priors.likelihood_power
    if not np.allclose(values.sum(axis=-1), stored, rtol=_TOLERANCE, atol=1e-3):
        raise another_model
    coords = {name: posterior[name] for name in DRAW} | {dim: labels}
    tree["log_likelihood"] = xr.Dataset({"calls": ((*DRAW, dim), values)}, coords)
    return tree


def _observations(study: Study) -> tuple[str, list[str], sparse.csr_array]:
    """Their dimension, their labels, and the (observation, pair) matrix of who belongs where."""
    dim, column = ("cluster", "cluster") if study.is_clustered else ("item", "item_id")
    examples = study.items.iloc[np.unique(study.item_cluster, return_index=True)[1]]
    names = examples[column].astype(str)
    names = names.mask(names == "", "item " + examples["item_id"].astype(str))  # it is in no cluster
    if len(study.benchmarks) > 1:
        names = examples["benchmark"].astype(str) + " / " + names
    pairs = np.arange(len(study.pair_item))
    return dim, names.tolist(), sparse.csr_array((np.ones(len(pairs)), (study.item_cluster[study.pair_item], pairs)))
