"""Which likelihoods a study has."""

from refcal_bayes.likelihoods.baseline import Baseline
from refcal_bayes.likelihoods.flips.likelihood import Flips
from refcal_bayes.likelihoods.interface import Likelihood
from refcal_bayes.likelihoods.prompts import gather_prompts
from refcal_bayes.likelihoods.scores.likelihood import Scores
from refcal_bayes.likelihoods.tracks.likelihood import Tracks
from refcal_bayes.outcomes.study import Study
from refcal_bayes.spec import Priors


def likelihoods_of(study: Study, priors: Priors) -> tuple[Likelihood, ...]:
    """They share one set of prompts. Making them costs little, since each works out its parts on first use."""
    # Where every item met every prompt, the prompts' means hold all that is asked, and need no model of the items.
    is_full_grid = not (study.design.has_baseline or study.design.sampled)
    if is_full_grid or not study.outcome.is_binary:
        return (Scores(study, gather_prompts(study, in_chains=[]), priors),)
    prompts = gather_prompts(study, in_chains=study.design.steps)
    is_needed: dict[type[Likelihood], bool] = {
        Flips: True,
        Tracks: bool(study.design.tracks),
        Baseline: study.design.has_baseline,
    }
    return tuple(likelihood(study, prompts, priors) for likelihood, needed in is_needed.items() if needed)
