"""Three tracks of ten cumulative edits, with the function's name visible or masked."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from refcal_bayes.arrays import Floats
from refcal_bayes.outcomes.table import ADAPT, IGNORE, PERTURBATION
from refcal_bayes.simulation.mechanisms import Luck, Strengths, felt_difficulty, shared_normal
from refcal_bayes.simulation.scenarios import Scenario

TRACKS = {"word_deletion": (IGNORE, 0.07), "lexical_flips": (ADAPT, 0.13), "jargon": (IGNORE, 0.02)}  # harm a step
STEPS, COLLAPSE_AT = 10, 8
_COLLAPSE = 1.5  # in the first track of the first two models
_MASKED_HARM = 1.6  # times that of the visible arm
_STRIDE = 0.15
_ALIKE_ACROSS_ARMS = 0.6
_RUNS_OUT = 0.07  # the chance a step that the second track has nothing left to edit


def step_labels() -> pd.DataFrame:
    return pd.DataFrame(
        [
            (f"{track}_{step}", PERTURBATION, track, step, expect)
            for track, (expect, _) in TRACKS.items()
            for step in range(1, STEPS + 1)
        ],
        columns=["condition", "family", "track", "dose", "expect"],
    )


def step_harms(plan: Scenario, rng: np.random.Generator) -> Floats:
    """(arm, model, track, step): how far each step has lowered the model's ability. The curves bend either way."""
    size = np.array([harm for _, harm in TRACKS.values()]) * np.exp(rng.normal(0, 0.35, (plan.models, len(TRACKS))))
    bend = np.exp(rng.normal(0, 0.3, (plan.models, len(TRACKS), 1)))
    harm = np.multiply.outer([1, _MASKED_HARM], STEPS * size[..., None] * (np.arange(1, STEPS + 1) / STEPS) ** bend)
    harm[:, :2, 0, COLLAPSE_AT - 1 :] += _COLLAPSE
    return np.asarray(harm)


def answer_tracks(
    plan: Scenario, given: Strengths, harms: Floats, items: int, is_lumpy: bool, rng: np.random.Generator
) -> Floats:
    """(arm, model, item, call): 1 or 0 under the calls of `given` and then under every step.

    An item's felt difficulty takes a random walk over the steps. In a lumpy one, most steps do nothing.
    """

    def luck(width: int) -> Floats:
        shared, *by_arm = (shared_normal(plan.sharing, (plan.models, items, width), rng) for _ in range(3))
        return np.asarray(np.sqrt(_ALIKE_ACROSS_ARMS) * shared + np.sqrt(1 - _ALIKE_ACROSS_ARMS) * np.array(by_arm))

    n_calls = given.churn.shape[-1]
    ability = ndtri(given.accuracy)
    difficulty = luck(1)
    calls = Luck(difficulty, luck(n_calls), 0 * difficulty, rng.standard_normal((2, plan.models, items, n_calls)))
    strides = luck(len(TRACKS) * STEPS).reshape(2, plan.models, items, len(TRACKS), STEPS)
    walk = _STRIDE * np.cumsum(strides**3 / 15**0.5 if is_lumpy else strides, axis=-1)
    felt = difficulty[..., None] + walk + given.noise[..., None] * rng.standard_normal(walk.shape)
    right = felt + harms[:, :, None] < ability[..., None]
    if plan.doses != "walk":
        right = np.logical_and.accumulate(right, axis=-1)
    right_at_calls = felt_difficulty(given, calls) < ability
    right_at_steps = right.reshape(*right.shape[:3], -1)
    return 1.0 * np.concatenate([right_at_calls, right_at_steps], axis=-1)


def were_asked(plan: Scenario, answers: Floats, rng: np.random.Generator) -> np.ndarray:
    """The last third of the models lack the masked arm, and the second track ends early for some items."""
    asked = np.ones(answers.shape, bool)
    asked[1, plan.models - plan.models // 3 :] = False
    steps = np.ones((*answers.shape[:3], len(TRACKS), STEPS), bool)
    steps[..., 1, 1:] = np.logical_and.accumulate(rng.random((answers.shape[2], STEPS - 1)) > _RUNS_OUT, axis=-1)
    if plan.doses == "stopping":
        steps[..., 1:] &= answers[..., -len(TRACKS) * STEPS :].reshape(steps.shape)[..., :-1] == 1
    asked[..., -len(TRACKS) * STEPS :] &= steps.reshape(*answers.shape[:3], -1)
    return asked
