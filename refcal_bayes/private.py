"""All that this package asks of interfaces which their libraries may change without notice.

`pyproject.toml` bounds the versions of these libraries. Each is imported only where it is used, so that a change in one
breaks nothing else: `--backend pymc` does without nutpie's record, and the engine does without PyTensor.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from refcal_bayes.arrays import Array

NUMBA_WITHOUT_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}


def import_nutpie() -> Any:
    """nutpie imports ArviZ, which takes a tenth of a small fit's time, only to wrap the draws. We take them raw.

    So it gets a stand-in, which imports ArviZ if anyone else ever has nutpie use it.
    """
    if "arviz" in sys.modules:
        return import_module("nutpie")
    stand_in = sys.modules["arviz"] = ModuleType("arviz")
    vars(stand_in)["__getattr__"] = _from_arviz
    try:
        return import_module("nutpie")
    finally:
        del sys.modules["arviz"]


def _from_arviz(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module("arviz"), name)


def nutpie_model(
    density: Any,
    expand: Any,
    data: Array,
    initial_point: Callable[[int], Array],
    n_dim: int,
    stored_sizes: dict[str, int],
) -> Any:
    """nutpie's record of a compiled model, from two C callbacks and the buffer that it hands to them.

    Its public route compiles afresh on every run, since it builds in the sizes of the data.
    """
    from nutpie.compile_pymc import CompiledPyMCModel

    shapes = {name: (size,) for name, size in stored_sizes.items()}
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=expand,
        initial_point_func=initial_point,
        user_data=data,
        n_expanded=sum(stored_sizes.values()),
        shape_info=(list(shapes), None, list(shapes.values())),
        _n_dim=n_dim,
        _shapes=shapes,
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


def link_to_numba(op_class: type, function_of: Callable[[Any], Any], version_of: Callable[[Any], int]) -> None:
    """Have PyTensor compile each such operation as a Numba function, and cache that under a version."""
    from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

    @register_funcify_default_op_cache_key(op_class)
    def _funcify(op: Any, **_: Any) -> tuple[Any, int]:
        return function_of(op), version_of(op)
