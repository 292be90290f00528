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


def recognises(row: Row) -> bool:
    return "instance_id" in row and isinstance(row.get("stats"), list)


def read(rows: Iterator[Row], path: Path, id_field: str | None) -> Iterator[Record]:
    spec = _beside(path, "run_spec.json", {})
    name, _, arguments = spec.get("name", "").partition(":")
    scenario = ",".join([name, *(argument for argument in arguments.split(",") if argument.startswith(_OF_THE_ID))])
    part = ",".join(argument for argument in arguments.split(",") if argument.startswith(_OF_THE_PART))
    model = spec.get("adapter_spec", {}).get("model") or ""
    means = {
        (stat["name"]["name"], stat["name"].get("split")): stat.get("mean")
        for stat in _beside(path, "stats.json", [])
        if set(stat["name"]) <= {"name", "split"}
    }
    originals = {
        instance.get("id"): instance
        for instance in _beside(path, "instances.json", [])
        if not instance.get(PERTURBATION)
    }
    skips_unchanged = spec.get("data_augmenter_spec", {}).get("should_skip_unchanged_eval")
    for instance in _with_unchanged(list(rows)) if skips_unchanged else rows:
        edit = instance.get(PERTURBATION) or {}
        instance_id = instance["instance_id"]
        stats = [stat for stat in instance["stats"] if _is_of_this_call(stat, edit)]
        happened = {stat["name"]["name"] for stat in stats if stat.get("mean")}
        original = originals.get(instance_id, {})
        references = original.get("references", ())
        targets = [reference["output"] for reference in references if "correct" in reference.get("tags", ())]
        item_id = "::".join(filter(None, [scenario, instance_id]))
        common: Row = identify({"instance_id": instance_id}, id_field, item_id) | {
            "run": _run(instance, edit),
            "part": part,
            "stated": (("applied", "0"),) if "is_unchanged" in instance else (),
            "target_hash": target_hash([part, *targets] if part else targets),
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


def _run(instance: Row, edit: Row) -> str:
    trial = str(instance.get("train_trial_index", 0) + 1)
    return f"{trial}.{edit['seed']}" if edit.get("seed") else trial


def _with_unchanged(instances: list[Row]) -> Iterator[Row]:
    """HELM does not ask again where a perturbation changed nothing, so the original's answer stands for it."""
    yield from instances
    originals = [instance for instance in instances if not instance.get(PERTURBATION)]
    edited = [instance for instance in instances if instance.get(PERTURBATION)]
    edits = {_named(instance[PERTURBATION]): instance[PERTURBATION] for instance in edited}
    for name, edit in edits.items():
        changed = {instance["instance_id"] for instance in edited if _named(instance[PERTURBATION]) == name}
        stand_in = {PERTURBATION: edit | {"computed_on": "perturbed", "seed": None}, "is_unchanged": True}
        yield from (original | stand_in for original in originals if original["instance_id"] not in changed)


def _beside(path: Path, name: str, otherwise: object) -> Any:
    sibling = path.with_name(name)
    return json_value(sibling) if sibling.is_file() else otherwise


def _is_of_this_call(stat: Row, edit: Row) -> bool:
    """HELM also lists the worst of an instance's calls, and the original's score, under a perturbation."""
    perturbations = (edit, stat["name"].get(PERTURBATION) or {})
    return all(perturbation.get("computed_on", "perturbed") == "perturbed" for perturbation in perturbations)


def _named(edit: Row) -> str:
    settings = ",".join(f"{key}={value}" for key, value in sorted(edit.items()) if key not in _NO_SETTINGS)
    return ": ".join(filter(None, [edit.get("name", UNPERTURBED), settings]))
