"""HELM: `per_instance_stats.json`."""

from collections.abc import Iterator
from pathlib import Path

from refcal_bayes.harness.records import Record, Total
from refcal_bayes.harness.streams import first, values

_SCORES = ("match", "acc", "equiv", "pass", "correct", "score")  # the other statistics count tokens and seconds


def read(path: Path, id_field: str | None) -> Iterator[Record]:
    spec, stats = path.with_name("run_spec.json"), path.with_name("stats.json")
    name, _, arguments = (first(spec, "name") if spec.is_file() else "").partition(":")
    # Ids restart in each scenario, which the run's name gives along with the model.
    scenario = ",".join(
        [name, *(part for part in arguments.split(",") if part.startswith(("subject=", "subset=", "task=")))]
    )
    model = first(spec, "adapter_spec.model") if spec.is_file() else ""
    means = {
        (stat["name"]["name"], stat["name"].get("split")): stat.get("mean")
        for stat in (values(stats, "item") if stats.is_file() else ())
        if set(stat["name"]) <= {"name", "split"}
    }
    for instance in values(path, "item"):
        for stat in () if instance.get("perturbation") else instance["stats"]:
            metric, split = stat["name"]["name"], stat["name"].get("split")
            if any(word in metric for word in _SCORES):
                yield Record(
                    "::".join(filter(None, [scenario, instance["instance_id"]])),
                    stat.get("mean"),
                    (("model", model or ""), ("metric", metric), ("split", split or "")),
                    str(instance.get("train_trial_index", 0) + 1),
                    total=Total(scenario, means.get((metric, split))),
                )
