"""`Rates` on named axes. The measures work on bare arrays for speed, and all that makes or stores rates uses these."""

import numpy as np
import xarray as xr

from refcal_bayes.measures.rates import Rates, backgrounds
from refcal_bayes.outcomes.study import Study

AXES = {
    "items": ("cell", "sample"),
    "baseline_accuracy": ("cell", "sample"),
    "answers": ("direction", "cell", "condition", "sample"),
    "flip_rate": ("direction", "cell", "condition", "sample"),
    "edited_share": ("direction", "cell", "partial_edit", "sample"),
    "edited_flip_rate": ("direction", "cell", "partial_edit", "sample"),
    "edited_background": ("reference", "direction", "cell", "partial_edit", "sample"),
    "identical": ("cell", "condition", "sample"),
    "new_format_rate": ("direction", "cell", "sample"),
}


def named_rates(rates: Rates) -> xr.Dataset:
    fields = {name: getattr(rates, name) for name in AXES}
    return xr.Dataset({name: (AXES[name], values) for name, values in fields.items() if values is not None})


def bare_rates(rates: xr.Dataset) -> Rates:
    arrays = {name: rates[name].transpose(*axes) for name, axes in AXES.items() if name in rates}
    return Rates(**{name: np.ascontiguousarray(values, float) for name, values in arrays.items()}, sizes=None)


def named_backgrounds(study: Study, flip_rate: xr.DataArray) -> xr.DataArray:
    """`backgrounds`, with `reference` in place of `condition`."""
    ordered = flip_rate.transpose(..., "condition", "sample")
    axes = [axis for axis in ordered.dims if axis != "condition"]
    return xr.DataArray(backgrounds(study, ordered.to_numpy()), dims=["reference", *axes])
