"""NUTS by nutpie, carried on and retuned for as long as the caller asks for more."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np
import nutpie

from refcal_bayes.inference.compiled import compiled_model, model_data
from refcal_bayes.inference.model import Draws, Model
from refcal_bayes.inference.whitening import whiten
from refcal_bayes.progress import Progress
from refcal_bayes.spec import Sampler

_STATS = ("diverging", "energy", "logp", "n_steps", "step_size", "depth", "maxdepth_reached")
_POLL_SECONDS = 0.02


def ever_better_draws(model: Model, settings: Sampler, seed: int, progress: Progress) -> Generator[Draws]:
    """Yield `settings.draws` draws a chain, then as many again thinned from longer and longer chains.

    A run with a divergence is dropped for one with smaller steps, while retries last. Each yield
    depends on the seed alone, because it uses a fixed number of leading draws of every chain.
    """
    progress("Preparing the model", None)
    arrays = model_data(model.design, model.collapsed.patterns, whiten(model.design, model.collapsed.patterns))
    compiled = compiled_model(arrays, lambda: progress("Compiling the model (only on the first run)", None))
    thinnings = [2**doubling for doubling in range(settings.retries + 2)] if settings.retries else [1]
    for retry in range(settings.retries + 1):
        accept = 1 - (1 - settings.target_accept) / 4**retry
        run = _Run(compiled, settings, thinnings[-1], accept, seed + retry)
        try:
            for thin in thinnings:
                stage = "Retuning with smaller steps" if retry else "Sampling"
                draws = run.draws(thin, stage if thin == 1 else f"Sampling on to {thin} times the length", progress)
                if draws.divergences and retry < settings.retries:
                    break
                yield draws
            else:
                return
        finally:
            if run.whole_trace is None:
                run.sampler.cancel()


class _Run:
    """Chains that advance together in background threads, so that Ctrl-C reaches the caller."""

    def __init__(self, compiled: Any, settings: Sampler, most_thin: int, accept: float, seed: int) -> None:
        self.settings, self.accept = settings, accept
        self.whole_trace: Any = None
        self.finished = finished = [0] * settings.chains

        def note(chains: list[Any]) -> None:
            finished[:] = [chain.finished_draws for chain in chains]

        self.sampler: Any = nutpie.sample(
            compiled,
            chains=settings.chains,
            cores=settings.chains,
            tune=settings.tune,
            draws=settings.draws * most_thin,
            target_accept=accept,
            seed=seed,
            blocking=False,
            save_warmup=False,
            progress_bar=False,
            progress_callback=note,
            progress_rate=int(1000 * _POLL_SECONDS),
        )

    def _advance(self, iterations: int, stage: str, progress: Progress) -> Any:
        while self.whole_trace is None:
            if min(self.finished) >= iterations:
                self.sampler.pause()
                return self.sampler.inspect()
            progress(stage, min(self.finished) / iterations)
            self.sampler.resume()
            with suppress(TimeoutError):
                self.whole_trace = self.sampler.wait(timeout=_POLL_SECONDS)
        return self.whole_trace

    def draws(self, thin: int, stage: str, progress: Progress) -> Draws:
        length = self.settings.draws * thin
        trace = self._advance(self.settings.tune + length, stage, progress)

        def kept(group: str, name: str) -> Any:
            return np.ascontiguousarray(trace[group][name].to_numpy()[:, thin - 1 : length : thin])

        stats = {name: kept("sample_stats", name) for name in _STATS}
        diverging = trace["sample_stats"]["diverging"].to_numpy()[:, :length]
        stats["diverging"] = diverging.reshape(len(diverging), -1, thin).any(axis=-1)
        parts = (kept("posterior", name) for name in ("effects", "deviations", "log_likelihood"))
        effects, deviations, log_likelihood = parts
        return Draws(effects, deviations, log_likelihood, stats, self.accept, thin, int(diverging.sum()))
