"""A digest of the code that the compiled model is made from, so that no cache outlives a change to it."""

import hashlib
from pathlib import Path

_MODULES = ("pymc_model", "ops", "curves", "likelihood", "patterns", "products", "chains", "scores", "sparse")


def source_digest() -> str:
    """The files are read and not imported, since two of them import PyMC or PyTensor."""
    sources = (Path(__file__).with_name(f"{module}.py").read_bytes() for module in _MODULES)
    return hashlib.sha256(b"".join(sources)).hexdigest()
