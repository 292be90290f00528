"""NUTS by nutpie, carried on and retuned for as long as the caller asks for more."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from refcal_bayes.arrays import Array
from refcal_bayes.engine.compiled import compiled_model
from refcal_bayes.engine.posterior import Draws, Posterior
from refcal_bayes.engine.whitening import whiten
from refcal_bayes.private import import_nutpie
from refcal_bayes.progress import Progress
from refcal_bayes.spec import Sampler

nutpie = import_nutpie()

_STATS = ("energy", "logp", "n_steps", "step_size", "depth", "maxdepth_reached")
_POLL_SECONDS = 0.02
_ENOUGH_DRAWS = 2000  # over all chains; past it, longer chains are thinned and the stored fit stays as large
# A posterior that is all but normal accepts any step. At nutpie's own limit of π, each draw only mirrors the last.
_LONGEST_STEP = 0.75
_WELL_INFORMED = 50  # observations for each effect


class _Trees(NamedTuple):
    """Where NUTS ends a trajectory that has not turned, in nutpie's terms."""

    maxdepth: int
    target_integration_time: float | None = None  # rounded up to a whole tree. π would reach the far side
    mindepth: int = 0


# Short trees halve the work where steps are long. But they are slow to leave the tails that scarce data allow.
_FULL, _CAPPED, _SHORT = _Trees(10), _Trees(4), _Trees(4, 2.5, mindepth=3)


def successive_draws(
    posterior: Posterior, settings: Sampler, seed: int, progress: Progress, multiples: Sequence[float]
) -> Generator[Draws]:
    """Yield the draws that were asked for, then those of chains of these `multiples` of that length.

    On a whitened posterior, long trajectories only swing to the far side, so the first run stops its trees
    early. While retries last, a run that diverges gives way to one with smaller steps, and a first run that
    does not satisfy the caller to one with full trees. Each yield uses a fixed number of leading draws of every
    chain, and so depends on the seed alone.
    """
    progress("Preparing the model (the first run also compiles it)", None)
    compiled = compiled_model(posterior, whiten(posterior))
    multiples = (1, *multiples) if settings.retries else (1,)
    is_well_informed = posterior.n_observations >= _WELL_INFORMED * len(posterior.prior.log_median)
    first_trees = _SHORT if is_well_informed else _CAPPED
    for retry in range(settings.retries + 1):
        accept = settings.accept_after(retry)
        may_retry = retry < settings.retries
        trees = first_trees if retry == 0 and may_retry and accept <= 0.9 else _FULL
        first_stage = "Retuning with smaller steps" if retry else "Sampling"
        with closing(_Run(compiled, settings, multiples[-1], accept, trees, seed + retry)) as run:
            for multiple in multiples:
                stage = first_stage if multiple == 1 else f"Sampling on to {multiple:g} times the length"
                draws = run.draws(multiple, may_retry, partial(progress, stage))
                if draws is None:
                    break
                yield draws
            else:
                if trees is _FULL:
                    return


class _Run:
    """Chains that advance together in background threads, so that Ctrl-C reaches the caller."""

    def __init__(
        self, compiled: Any, settings: Sampler, most_multiple: float, accept: float, trees: _Trees, seed: int
    ) -> None:
        self._settings, self._accept = settings, accept
        self._whole_trace: Any = None
        chains: list[Any] = []
        self._chains = chains

        def note(latest: list[Any]) -> None:
            chains[:] = latest

        self._sampler: Any = nutpie.sample(
            compiled,
            chains=settings.chains,
            cores=settings.chains,
            tune=settings.tune,
            draws=round(settings.draws * most_multiple),
            target_accept=accept,
            **trees._asdict(),
            exact_normal_trajectory=True,  # the whitened posterior is nearly normal, and that part is followed exactly
            max_step_size=_LONGEST_STEP,
            seed=seed,
            blocking=False,
            return_raw_trace=True,
            progress_bar=False,
            progress_callback=note,
            progress_rate=int(1000 * _POLL_SECONDS),
        )

    def draws(self, multiple: float, strict: bool, progress: Callable[[float], None]) -> Draws | None:
        """If `strict`, give None as soon as it is clear that these draws hold a divergence."""
        length, thin = round(self._settings.draws * multiple), 1
        while thin < multiple and self._settings.chains * length >= 2 * thin * _ENOUGH_DRAWS:
            thin *= 2
        length -= length % thin
        iterations = self._settings.tune + length
        if self._whole_trace is None:
            self._sampler.resume()  # once only: a chain reads one order a draw, so a pause would wait behind them
        while self._whole_trace is None and (finished := self._finished()) < iterations:
            if strict and any(chain.divergences and chain.finished_draws < iterations for chain in self._chains):
                return None
            progress(finished / iterations)
            with suppress(TimeoutError):
                self._whole_trace = self._sampler.wait(timeout=_POLL_SECONDS).get_arrow_trace()
        if (trace := self._whole_trace) is None:
            self._sampler.pause()
            trace = self._sampler.inspect().get_arrow_trace()

        stored, statistics = ([*map(pyarrow.record_batch, chains)] for chains in trace)

        def kept(chains: list[Any], name: str, thin: int = thin) -> Array:
            columns = (chain[name].slice(self._settings.tune, length) for chain in chains)
            return np.stack([_as_array(column)[thin - 1 :: thin] for column in columns])

        diverging = kept(statistics, "diverging", 1)
        if strict and diverging.any():
            return None
        stats = {name: kept(statistics, name) for name in _STATS}
        stats["diverging"] = diverging.reshape(len(diverging), -1, thin).any(axis=-1)
        return Draws(
            effects=kept(stored, "effects"),
            log_multipliers=kept(stored, "log_multipliers"),
            log_likelihood=stats["logp"] - kept(stored, "log_prior")[..., 0],
            stats=stats,
            tune=self._settings.tune,
            target_accept=self._accept,
            thin=thin,
            divergences=int(diverging.sum()),
        )

    def close(self) -> None:
        if self._whole_trace is None:
            self._sampler.cancel()

    def _finished(self) -> int:
        return min((chain.finished_draws for chain in self._chains), default=0)


def _as_array(column: Any) -> Array:
    if pyarrow.types.is_nested(column.type):
        return np.asarray(column.flatten()).reshape(len(column), -1)
    return np.asarray(column)
