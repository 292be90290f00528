"""Did the perturbation do that? Separates what a prompt edit adds from a model's background brittleness.

The public names are listed in `__init__.pyi`. They load on first use, so that the command line
starts at once and only sampling imports a sampler.
"""

import lazy_loader

from refcal_bayes.caches import ensure_writable_caches

ensure_writable_caches()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
