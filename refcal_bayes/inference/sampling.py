"""NUTS by nutpie, carried on and retuned for as long as the caller asks for more."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np
import nutpie

from refcal_bayes.inference.compiled import compiled_model, model_data
from refcal_bayes.inference.model import Draws, Model
from refcal_bayes.inference.whitening import whiten
from refcal_bayes.progress import Progress
from refcal_bayes.spec import Sampler

_STATS = ("energy", "logp", "n_steps", "step_size", "depth", "maxdepth_reached")
_POLL_SECONDS = 0.02
_MULTIPLES = (1, 2, 4)
_ENOUGH_DRAWS = 2000  # over all chains; past it, longer chains are thinned and the stored fit stays as large
# On a whitened posterior, longer trajectories only swing to the far side and repeat the distance from the centre.
# The jumps of a track are less normal, and need twice the length.
_SHALLOW, _DEEP = 4, 10


def ever_better_draws(model: Model, settings: Sampler, seed: int, progress: Progress) -> Generator[Draws]:
    """Yield the draws that were asked for, then those of longer and longer chains.

    While retries last, a run that diverges gives way to one with smaller steps, and a first run
    that does not satisfy the caller to one with longer trajectories. Each yield uses a fixed number
    of leading draws of every chain, and so depends on the seed alone.
    """
    progress("Preparing the model", None)
    arrays = model_data(model.design, model.evidence, whiten(model.design, model.evidence))
    compiled = compiled_model(arrays, lambda: progress("Compiling the model (only on the first run)", None))
    multiples = _MULTIPLES if settings.retries else (1,)
    for retry in range(settings.retries + 1):
        accept = 1 - (1 - settings.target_accept) / 4**retry
        depth = _DEEP if retry or accept > 0.9 or not settings.retries else _SHALLOW + model.prompts.is_chained.any()
        with closing(_Run(compiled, settings, multiples[-1], accept, int(depth), seed + retry)) as run:
            for multiple in multiples:
                first = "Retuning with smaller steps" if retry else "Sampling"
                stage = first if multiple == 1 else f"Sampling on to {multiple} times the length"
                if (draws := run.draws(multiple, retry < settings.retries, partial(progress, stage))) is None:
                    break
                yield draws
            else:
                if depth == _DEEP:
                    return


class _Run:
    """Chains that advance together in background threads, so that Ctrl-C reaches the caller."""

    def __init__(
        self, compiled: Any, settings: Sampler, most_multiple: int, accept: float, depth: int, seed: int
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
            draws=settings.draws * most_multiple,
            target_accept=accept,
            maxdepth=depth,
            seed=seed,
            blocking=False,
            save_warmup=False,
            progress_bar=False,
            progress_callback=note,
            progress_rate=int(1000 * _POLL_SECONDS),
        )

    def draws(self, multiple: int, strict: bool, progress: Callable[[float], None]) -> Draws | None:
        """If `strict`, give None as soon as it is clear that these draws hold a divergence."""
        length, thin = self._settings.draws * multiple, 1
        while thin < multiple and self._settings.chains * length >= 2 * thin * _ENOUGH_DRAWS:
            thin *= 2
        iterations = self._settings.tune + length
        while self._whole_trace is None and (finished := self._finished()) < iterations:
            if strict and any(chain.divergences and chain.finished_draws < iterations for chain in self._chains):
                return None
            progress(finished / iterations)
            self._sampler.resume()
            with suppress(TimeoutError):
                self._whole_trace = self._sampler.wait(timeout=_POLL_SECONDS)
        if (trace := self._whole_trace) is None:
            self._sampler.pause()
            trace = self._sampler.inspect()

        def kept(group: str, name: str) -> Any:
            return np.ascontiguousarray(trace[group][name].to_numpy()[:, thin - 1 : length : thin])

        diverging = trace["sample_stats"]["diverging"].to_numpy()[:, :length]
        if strict and diverging.any():
            return None
        stats = {name: kept("sample_stats", name) for name in _STATS}
        stats["diverging"] = diverging.reshape(len(diverging), -1, thin).any(axis=-1)
        effects, deviations, likelihood = (
            kept("posterior", name) for name in ("effects", "deviations", "log_likelihood")
        )
        return Draws(effects, deviations, likelihood, stats, self._accept, thin, int(diverging.sum()))

    def close(self) -> None:
        if self._whole_trace is None:
            self._sampler.cancel()

    def _finished(self) -> int:
        return min((chain.finished_draws for chain in self._chains), default=0)
