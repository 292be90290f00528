"""Where the compilers and matplotlib keep their caches if the home folder cannot be written."""

import os
import tempfile
from pathlib import Path


def ensure_writable_caches() -> None:
    """It runs before they are imported. A place that the user has chosen stays."""
    try:
        tempfile.TemporaryFile(dir=Path.home()).close()
    except OSError, RuntimeError:
        folder = _private_folder()
        for variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR"):
            os.environ.setdefault(variable, str(folder / variable.lower()))
        if "compiledir" not in (flags := os.environ.get("PYTENSOR_FLAGS", "")):
            os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, [flags, f"base_compiledir={folder / 'pytensor'}"]))


def _private_folder() -> Path:
    """The same one on every run, unless someone else could have put compiled code in it."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"refcal-bayes-{os.getuid()}")
        if not os.path.lexists(folder):
            folder.mkdir(0o700, exist_ok=True)
        if (status := folder.lstat()).st_uid == os.getuid() and status.st_mode == 0o40700:
            return folder
    return Path(tempfile.mkdtemp(prefix="refcal-bayes-"))
