"""The results folder. New results replace the old as a whole, and no other file is touched."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np

from refcal_bayes.errors import InputError
from refcal_bayes.files import read_csv, refuse_overwriting, staging
from refcal_bayes.measures.summary import KEY
from refcal_bayes.progress import Progress, silent
from refcal_bayes.reporting import contents
from refcal_bayes.reporting.documents import write_documents
from refcal_bayes.reporting.drafts import free_name_beside, is_users_own
from refcal_bayes.reporting.figures.catalogue import BY_LEVEL, CAPTIONS
from refcal_bayes.reporting.figures.style import FORMATS
from refcal_bayes.reporting.ownership import install, is_ours, refuse_foreign
from refcal_bayes.results.fit import Fit
from refcal_bayes.results.report import TABLES, Report
from refcal_bayes.results.sensitivity import AS_FITTED, TEXT_COLUMNS, Sensitivity
from refcal_bayes.storage.netcdf import FILE_NAME, IMPORTED_ON_WRITING, encoded
from refcal_bayes.threads import helper_thread

_DOCUMENTS = (
    *(f"{name}.csv" for name in TABLES),
    *(f"figures/{name}.png" for name in CAPTIONS),
    "report.html",
)
_SENSITIVITY = ("sensitivity.csv", *(f"figures/sensitivity.{suffix}" for suffix in FORMATS))
_DRAFTS = (
    *(f"tables/{name}.tex" for name in (*contents.NAMES, "sensitivity")),
    *("methods.md", "methods.tex", "references.bib"),
)
_FIGURES = (*CAPTIONS, *(f"{name}_by_benchmark" for name in BY_LEVEL))
_PLOTS = tuple(f"figures/{name}.{suffix}" for name in _FIGURES for suffix in FORMATS)
RESULT_FILES = tuple(dict.fromkeys([FILE_NAME, *_DOCUMENTS, *_SENSITIVITY, *_DRAFTS, *_PLOTS]))
_log = logging.getLogger("refcal_bayes")


def check_folder(out: Path, is_fit: bool, sources: Sequence[Path] = ()) -> None:
    """Find what would go wrong with saving, before any long work."""
    if not is_fit and (out / FILE_NAME).exists():
        raise InputError(f"{out} holds a fit, which a bootstrap report would replace. Choose another folder.")
    for name in RESULT_FILES:
        refuse_overwriting(out / name, sources)
    check_documents(out, also=[FILE_NAME])


def check_documents(out: Path, with_sensitivity: bool = False, also: Sequence[str] = ()) -> None:
    for path in (out / name for name in RESULT_FILES):
        if path.is_dir() or (path.parent.exists() and not path.parent.is_dir()):
            raise InputError(f"Cannot write {path}: a file or folder of another kind is in the way.")
    refuse_foreign(out / name for name in (*also, *_DOCUMENTS, *_SENSITIVITY * with_sensitivity))
    with staging(out):
        pass


def save(
    result: Report, out: str | PathLike[str], *, sensitivity: Sensitivity | None = None, progress: Progress = silent
) -> None:
    """Write a fit or a bootstrap report, with its tables, figures and documents."""
    check_folder(Path(out), isinstance(result, Fit))
    write_results(result, Path(out), sensitivity, progress)


def write_results(result: Report, folder: Path, sensitivity: Sensitivity | None, progress: Progress) -> None:
    """Into a folder that was checked. Whatever goes wrong now, the posterior is kept."""
    progress("Writing tables, figures and the report", None)
    with staging(folder) as scratch:
        try:
            write_documents(result, scratch, sensitivity, _storing(result, scratch / FILE_NAME))
            _set_drafts_aside(scratch, folder)
            install(scratch, folder, superseded=RESULT_FILES)
        except Exception as error:
            if (scratch / FILE_NAME).exists():
                names = (folder / f"rescued{f'-{number}' * (number > 1)}-{FILE_NAME}" for number in count(1))
                rescued = (scratch / FILE_NAME).rename(next(name for name in names if not name.exists()))
                error.add_note(f"Earlier results are as they were, and the new posterior is in {rescued}.")
            raise


@contextmanager
def _storing(result: Report, path: Path) -> Iterator[None]:
    """Compress a fit's draws on another core meanwhile. They are written even if the work in between fails."""
    if not isinstance(result, Fit):
        yield
        return
    with helper_thread(*IMPORTED_ON_WRITING) as helper:
        content = helper.submit(encoded, result.stored_tree())

        def write() -> None:
            (part := path.with_suffix(".part")).write_bytes(content.result())
            part.rename(path)

        try:
            yield
        except Exception:
            write()
            raise
        write()


def refresh(fit: Fit, folder: Path, sensitivity: Sensitivity | None = None) -> None:
    """Write again all that follows from the fit saved in this folder, and leave its `posterior.nc` as it is.

    The figures of `plot` stay, and so does a sensitivity analysis unless a new one is given.
    """
    sensitivity = sensitivity or _earlier_sensitivity(fit, folder / "sensitivity.csv")
    check_documents(folder, bool(sensitivity))
    with staging(folder) as scratch:
        write_documents(fit, scratch, sensitivity, nullcontext())
        _set_drafts_aside(scratch, folder)
        install(scratch, folder, kept=RESULT_FILES)


def _set_drafts_aside(scratch: Path, folder: Path) -> None:
    """Where the user has a text of their own, it stays, and the new one goes beside it."""
    for name in _DRAFTS:
        if is_users_own(folder / name) and (scratch / name).exists():
            beside = free_name_beside(folder / name)
            (scratch / name).rename(scratch / beside.relative_to(folder))
            _log.warning("%s has your own text, so it was left as it is. The new one is %s.", folder / name, beside)


def _earlier_sensitivity(fit: Fit, path: Path) -> Sensitivity | None:
    if not is_ours(path):
        return None
    try:
        earlier = Sensitivity.judged(read_csv(path, TEXT_COLUMNS), fit.rule, fit.failed_checks)
        both = earlier.table[earlier.table["variant"] == AS_FITTED].merge(fit.estimates, on=KEY)
        if len(both) and np.allclose(both["mean_x"], both["mean_y"], atol=1e-8):
            return earlier
    except ValueError, KeyError, TypeError:
        pass
    raise InputError(f"{path} does not match this fit and these settings. Move it away, or write elsewhere with --out.")
