"""The likelihood of tracks. Each step's outcome is conditioned on the one before.

A step has two transitions: the *onset* of a flip in an answer that was steady, and the *persistence* of one that had
flipped. `models/README.md` derives it under "Tracks".
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import sparse

from refcal_bayes.arrays import Array, Floats, Ints, filled, logistic, ratio
from refcal_bayes.engine.posterior import BoundKernel
from refcal_bayes.likelihoods import axes
from refcal_bayes.likelihoods.interface import Algebra, Likelihood, Named
from refcal_bayes.likelihoods.layout import NO_LEVEL, Layout, block
from refcal_bayes.likelihoods.tallies import Covariance, Tallies, binary_tallies, by_direction, leading_components
from refcal_bayes.likelihoods.tracks import simulation
from refcal_bayes.likelihoods.tracks.kernel import chain_likelihood
from refcal_bayes.likelihoods.tracks.links import Links, Transitions, find_transitions, link_steps, track_columns
from refcal_bayes.likelihoods.tracks.terms import track_terms
from refcal_bayes.outcomes.outcome import DIRECTIONS
from refcal_bayes.term import Term

TRANSITIONS = ("onset", "persistence")
ONSET, PERSISTENCE = 0, 1
_TYPICAL_PERSISTENCE = 1.0
_CERTAIN = 30.0  # log-odds
_ONSET_SHARE = 0.5  # of a cell's brittleness


class Tracks(Likelihood):
    name = "step_flips"

    @property
    def labels(self) -> dict[str, list[str]]:
        design = self.study.design
        return {
            "transition": list(TRANSITIONS),
            "track": [track.name for track in design.tracks],
            "step": [design.conditions[step] for step in design.steps],
        }

    @cached_property
    def _track_of_step(self) -> Ints:
        tracks = self.study.design.tracks
        return np.repeat(np.arange(len(tracks)), [len(track.steps) for track in tracks])

    @cached_property
    def layout(self) -> Layout:
        """Onsets start from the reference family's rate, which anchors each curve at the background."""
        study, design, track = self.study, self.study.design, self._track_of_step
        along_track = [np.linspace(0, 1, len(columns)) for columns in track_columns(study)]
        position = xr.DataArray(np.concatenate(along_track), dims="step")
        is_later = position > 0
        is_onset = xr.DataArray([True, False], dims="transition")
        is_failure = xr.DataArray([True, False], dims="direction")

        # In a track that stops, a wrong answer stays wrong.
        stops = xr.DataArray([design.tracks[number].stops for number in track], dims="step")
        stays_failed = stops & ~is_onset & is_failure
        stays_wrong = stops & is_onset & is_later & ~is_failure
        track_was_run = np.column_stack([study.was_run[:, each.steps].any(axis=1) for each in design.tracks])
        was_run = xr.DataArray(track_was_run[:, track], dims=("cell", "step"))
        is_free = was_run & (is_onset | is_later) & ~stays_failed & ~stays_wrong

        anchor = axes.shared_labels(study, self.prompts)["family"].index(design.reference or self.prompts.families[0])
        transition_axis = axes.plain_axis("transition", 2).assign_coords(family=("transition", [anchor, NO_LEVEL]))
        step_axis = axes.plain_axis("step", len(track)).assign_coords(track=("step", track))
        usual = axes.family_means(self.priors).where(is_onset, _TYPICAL_PERSISTENCE)
        log_odds = block(
            [axes.plain_axis("direction", len(DIRECTIONS)), axes.cell_axis(study), transition_axis, step_axis],
            usual.where(~stays_failed, _CERTAIN).where(~stays_wrong, -_CERTAIN),
            all_steps=is_free,
            later_onsets=is_free & is_onset & is_later,
            trend=(is_free & is_later) * (position - 0.5),
            **axes.flip_weights(study, _ONSET_SHARE if design.reference else 1.0, is_free & is_onset),
        )
        return Layout(("direction", "cell"), {"log_odds": log_odds})

    def terms(self) -> list[Term]:
        return track_terms(self.study, self.priors.interaction_scale)

    @cached_property
    def _transitions(self) -> Transitions:
        return find_transitions(self.study)

    @cached_property
    def _links(self) -> tuple[Links, sparse.csr_array]:
        return link_steps(self.study, self._transitions)

    @cached_property
    def kernel(self) -> BoundKernel:
        return BoundKernel(chain_likelihood, self.layout.shape, self._links[0])

    @cached_property
    def tallies(self) -> Tallies:
        study = self.study
        by_outcome = self._transitions.weight.swapaxes(1, 2).reshape(len(study.pair_cell), -1, 2)
        trials, events = by_direction(study, by_outcome.sum(axis=-1)), by_direction(study, by_outcome[..., 1])
        positions = self.layout.positions["log_odds"].transpose("cell", "direction", "transition", "step")
        return binary_tallies(study, trials, events, positions.to_numpy())

    def item_covariances(self) -> list[Covariance]:
        """An item that is fragile at one step is so at distant ones too.

        A chain takes the residuals of its steps to be uncorrelated. What their sums vary beyond that
        moves all transitions of a track together.
        """
        tallies, n_tracks = self.tallies, len(self.study.design.tracks)
        in_track = np.tile(np.eye(n_tracks)[self._track_of_step], (len(TRANSITIONS), 1))
        members = np.kron(np.eye(len(DIRECTIONS)), in_track)  # (statistic, direction × track)
        covariances = []
        for cell, residuals in enumerate(tallies.split(tallies.residuals)):
            unit = filled(ratio(1, np.sqrt(tallies.information[cell] @ members)))
            sums = residuals @ members * unit
            if_uncorrelated = np.diag(np.square(residuals).sum(axis=0) @ members * unit**2)
            root = unit[:, None] * leading_components(sums.T @ sums - if_uncorrelated)
            covariances.append(Covariance(tallies.positions[cell], members @ root))
        return covariances

    @property
    def conditions(self) -> Ints:
        return np.array(self.study.design.steps)

    def rates(self, parameters: Mapping[str, Named], algebra: Algebra) -> dict[str, Named]:
        chance = algebra.logistic(parameters["log_odds"])
        onset, persistence = chance.isel(transition=ONSET), chance.isel(transition=PERSISTENCE)
        by_step = []
        for first, *later in map(np.ndarray.tolist, track_columns(self.study)):
            by_step.append(onset.isel(step=first))
            for step in later:
                by_step.append((1 - by_step[-1]) * onset.isel(step=step) + by_step[-1] * persistence.isel(step=step))
        return {"flip_rate": algebra.concat(by_step, "condition")}

    @property
    def observed(self) -> xr.DataArray:
        return xr.DataArray((self.study.flips - self.study.unedited_flips)[:, self.conditions], dims=("pair", "step"))

    @property
    def unit_shares(self) -> sparse.csr_array:
        return self._links[1]

    def simulate(self, rows: Floats, rng: np.random.Generator) -> Array:
        onset, persistence = np.split(logistic(rows), 2, axis=-1)
        return simulation.whole_tracks(self.study, onset, persistence, rng)

    def observed_statistics(self) -> xr.Dataset:
        flips = self.study.totals(self.study.flips) * self.study.design.is_step
        return xr.Dataset({"flips": (("direction", "cell", "condition"), flips)})

    def replicated_statistics(self, rows: Floats, rng: np.random.Generator) -> xr.Dataset:
        study, steps = self.study, self.conditions
        onset, persistence = np.split(logistic(rows), 2, axis=-1)
        items = simulation.next_steps(self._links[0], onset, persistence, rng).reshape(len(rows), 2, study.n_cells, -1)
        edited_calls = study.totals(study.calls - study.unedited_calls)[..., steps]
        runs_an_item = filled(ratio(edited_calls, study.totals(self._transitions.weight.sum(axis=(2, 3)))))
        flips = np.zeros((*items.shape[:-1], len(study.design.conditions)))
        flips[..., steps] = items * runs_an_item + study.totals(study.unedited_flips[:, steps])
        return xr.Dataset({"flips": (("sample", "direction", "cell", "condition"), flips)})

    def words(self, terms: set[str]) -> str:
        return (
            "Within a track, each step was conditioned on the outcome before it, as a two-state Markov chain that "
            "starts from the background. The log-odds of its transitions have a trend and a heavy-tailed random walk "
            "over the steps for each model, so the curve is smooth but need not be monotone."
        )
