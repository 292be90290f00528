"""HELM: `per_instance_stats.json`. A perturbed run holds the original instances too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from refcal_bayes.harness.records import Record, Row, Total, configured, document, identify, remarks, target_hash
from refcal_bayes.harness.streams import json_value

PERTURBATION, UNPERTURBED = "perturbation", "none"
_SCORES = ("match", "acc", "equiv", "pass", "correct", "score")  # the other statistics count tokens and seconds
# The arguments of a run's name that say which items it has. The others say how they were asked.
_OF_THE_ID = ("subject=", "subset=", "task=")
_OF_THE_PART = ("level=", "category=", "dataset=", "domain=", "language=", "topic=", "demographic=", "difficulty=")
_NO_SETTINGS = ("name", "robustness", "fairness", "computed_on", "seed")
_CUT_SHORT = {"finish_reason_length": "were cut off at a limit", "prompt_truncated": "had their prompt cut short"}


def is_own(row: Row) -> bool:
    return "instance_id" in row and isinstance(row.get("stats"), list)


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    spec = _beside(path, "run_spec.json", {})
    name, _, arguments = spec.get("name", "").partition(":")
    scenario = ",".join([name, *(own for own in arguments.split(",") if own.startswith(_OF_THE_ID))])
    part = ",".join(own for own in arguments.split(",") if own.startswith(_OF_THE_PART))
    model = spec.get("adapter_spec", {}).get("model") or ""
    means = {
        (stat["name"]["name"], stat["name"].get("split")): stat.get("mean")
        for stat in _beside(path, "stats.json", [])
        if set(stat["name"]) <= {"name", "split"}
    }
    originals = {own.get("id"): own for own in _beside(path, "instances.json", []) if not own.get(PERTURBATION)}
    skips_unchanged = spec.get("data_augmenter_spec", {}).get("should_skip_unchanged_eval")
    for instance in _with_unchanged(list(rows)) if skips_unchanged else rows:
        edit, own_id = instance.get(PERTURBATION) or {}, instance["instance_id"]
        stats = [stat for stat in instance["stats"] if _is_of_this_call(stat, edit)]
        happened = {stat["name"]["name"] for stat in stats if stat.get("mean")}
        original = originals.get(own_id, {})
        right = [own["output"] for own in original.get("references", ()) if "correct" in own.get("tags", ())]
        common: Row = identify({"instance_id": own_id}, id_field, "::".join(filter(None, [scenario, own_id]))) | {
            "run": str(instance.get("train_trial_index", 0) + 1) + f".{edit.get('seed')}" * bool(edit.get("seed")),
            "part": part,
            "stated": (("applied", "0"),) * ("is_unchanged" in instance),
            "target_hash": target_hash([part] * bool(part) + right),
            "model": configured(model, spec.get("adapter_spec", {})),
            "remarks": remarks(*((stat in happened, remark) for stat, remark in _CUT_SHORT.items())),
            **document(original.get("input")),
        }
        for stat in stats:
            metric, split = stat["name"]["name"], stat["name"].get("split")
            if any(word in metric for word in _SCORES):
                choices = (("model", model), ("metric", metric), ("split", split or ""), (PERTURBATION, _named(edit)))
                total = None if edit or part else Total(scenario, means.get((metric, split)))
                yield Record(**common, score=stat.get("mean"), choices=choices, total=total)


def _with_unchanged(instances: list[Row]) -> Iterator[Row]:
    """HELM does not ask again where a perturbation changed nothing, so the original's answer stands for it."""
    yield from instances
    edited = [own for own in instances if own.get(PERTURBATION)]
    for name, edit in {_named(own[PERTURBATION]): own[PERTURBATION] for own in edited}.items():
        changed = {own["instance_id"] for own in edited if _named(own[PERTURBATION]) == name}
        stand_in = {PERTURBATION: edit | {"computed_on": "perturbed", "seed": None}, "is_unchanged": True}
        yield from (
            own | stand_in for own in instances if not own.get(PERTURBATION) and own["instance_id"] not in changed
        )


def _beside(path: Path, name: str, otherwise: object) -> Any:
    return json_value(own) if (own := path.with_name(name)).is_file() else otherwise


def _is_of_this_call(stat: Row, edit: Row) -> bool:
    """HELM also lists the worst of an instance's calls, and the original's score, under a perturbation."""
    return all(
        own.get("computed_on", "perturbed") == "perturbed" for own in (edit, stat["name"].get(PERTURBATION) or {})
    )


def _named(edit: Row) -> str:
    settings = ",".join(f"{key}={value}" for key, value in sorted(edit.items()) if key not in _NO_SETTINGS)
    return ": ".join(filter(None, [edit.get("name", UNPERTURBED), settings]))
