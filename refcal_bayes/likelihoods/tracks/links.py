"""The steps of tracks as links. Each leads from an item's last known outcome, over any missing steps, to the next."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from refcal_bayes.arrays import Floats, Ints, filled, ratio, sum_by
from refcal_bayes.outcomes.study import Study


class Transitions(NamedTuple):
    first_step: Ints  # (pair, step): where the link that ends at this step begins
    weight: Floats  # (pair, step, flipped before, flipped after)


class Links(NamedTuple):
    """A *group* is one direction in one cell. Steps are numbered through all tracks."""

    route: Ints  # (link, 4): group, first step, last step, and whether the answer had flipped before
    ends: Floats  # (link, 2): how many answers end steady, and how many flipped


def find_transitions(study: Study) -> Transitions:
    """An item counts once however often it was run, and its runs change state as seldom as their shares allow.

    Where a track stops, only the runs that are still right go on, which for a recovery means flipped.
    """
    steps = study.design.steps
    calls = (study.calls - study.unedited_calls)[:, steps]
    after = ratio((study.flips - study.unedited_flips)[:, steps], calls)
    before, first_step = np.empty(after.shape), np.empty(after.shape, int)
    share_of_runs = np.ones(after.shape)
    for track, columns in zip(study.design.tracks, track_columns(study), strict=True):
        if track.stops:
            share_of_runs[:, columns] = ratio(calls[:, columns], calls[:, columns].max(axis=1, keepdims=True))
        start, state = np.full(len(after), columns[0]), np.zeros(len(after))
        for step in columns:
            first_step[:, step], before[:, step] = start, state
            is_known = ~np.isnan(after[:, step])
            start = np.where(is_known, step + 1, start)
            state = np.where(is_known, study.pair_direction if track.stops else after[:, step], state)
    both = np.minimum(before, after)
    weight = np.stack([1 - before - after + both, after - both, before - both, both], axis=-1)
    return Transitions(first_step, filled(weight * share_of_runs[..., None]).reshape(*after.shape, 2, 2))


def track_columns(study: Study) -> list[Ints]:
    """The numbers of each track's steps."""
    ends = np.cumsum([len(track.steps) for track in study.design.tracks])
    return np.split(np.arange(ends[-1]), ends[:-1])


def link_steps(study: Study, transitions: Transitions) -> tuple[Links, sparse.csr_array]:
    """The distinct links, and each pair's share of the answers at each of their ends."""
    pair, step, before = np.nonzero(transitions.weight.sum(axis=-1) > 1e-9)
    routes = (study.pair_group[pair], transitions.first_step[pair, step], step, before)
    n_steps = len(study.design.steps)
    sizes = (2 * study.n_cells, n_steps, n_steps, 2)
    keys, link = np.unique(np.ravel_multi_index(routes, sizes), return_inverse=True)
    weight = transitions.weight[pair, step, before]
    links = Links(np.column_stack(np.unravel_index(keys, sizes)), sum_by(link, weight, len(keys)))

    share = filled(ratio(weight, links.ends[link]))
    entries = (pair.repeat(2), (2 * link[:, None] + np.arange(2)).ravel())
    return links, sparse.csr_array((share.ravel(), entries), shape=(len(study.pair_cell), links.ends.size))
