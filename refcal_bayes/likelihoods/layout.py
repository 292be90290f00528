"""A likelihood's parameters on named axes, and how they lie in the rows that its kernel takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from refcal_bayes.arrays import Array, Floats

NO_LEVEL = -1


@dataclass(frozen=True, eq=False)
class Layout:
    """Each block is a dataset with a parameter for every combination of its axes.

    - Its variable `offset` is the parameter's value when all effects are zero.
    - Its other variables are named after targets. Each gives the weight with which such terms act on the parameter.
    - Its coordinates give the parameter's level on each dimension that terms vary by, or NO_LEVEL.

    Every block has the `group_axes`. A kernel's row holds one group's parameters, block after block.
    """

    group_axes: tuple[str, ...]
    blocks: Mapping[str, xr.Dataset]

    @cached_property
    def shape(self) -> tuple[int, int]:
        first = next(iter(self.blocks.values()))
        return math.prod(first.sizes[axis] for axis in self.group_axes), sum(map(self._width, self.blocks))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def flat(self, name: str, default: float) -> Array:
        """A variable or coordinate, for all parameters in the kernel's order. Blocks without it give the default."""
        columns = []
        for key, block in self.blocks.items():
            variable = block.variables.get(name, xr.Variable((), default)).to_base_variable()
            columns.append(variable.set_dims(self._sizes(key)).to_numpy().reshape(self.shape[0], self._width(key)))
        return np.hstack(columns).ravel()

    @cached_property
    def positions(self) -> dict[str, xr.DataArray]:
        """For each block, where its parameters lie in the flattened rows."""
        grid = np.arange(self.size).reshape(self.shape)
        columns = np.split(grid, np.cumsum(list(map(self._width, self.blocks)))[:-1], axis=1)
        return {
            key: xr.DataArray(part.reshape(*self._sizes(key).values()), dims=list(self._sizes(key)))
            for key, part in zip(self.blocks, columns, strict=True)
        }

    def named(self, rows: Floats) -> Mapping[str, xr.DataArray]:
        """The blocks of (sample, group, parameter), with `sample` as their last axis."""
        by_position = rows.reshape(len(rows), -1).T
        return {
            key: xr.DataArray(by_position[positions.to_numpy()], dims=[*positions.dims, "sample"])
            for key, positions in self.positions.items()
        }

    def _sizes(self, key: str) -> dict[str, int]:
        """In the order of the axes of `offset`, after the group's."""
        block = self.blocks[key]
        return {str(axis): block.sizes[axis] for axis in (*self.group_axes, *block["offset"].dims)}

    def _width(self, key: str) -> int:
        return math.prod(size for axis, size in self._sizes(key).items() if axis not in self.group_axes)


def block(axes: list[xr.Dataset], offset: xr.DataArray | float, **weights: xr.DataArray | float) -> xr.Dataset:
    """Parameters on these axes, in this order. Each axis is a dataset of coordinates, as `axes.py` makes them."""
    coords = {name: level for axis in axes for name, level in axis.coords.variables.items()}
    sizes = {name: size for axis in axes for name, size in axis.sizes.items()}
    variables = {name: xr.DataArray(weight).variable for name, weight in weights.items()}
    return xr.Dataset(variables | {"offset": xr.DataArray(offset).variable.set_dims(sizes)}, coords)


def out_of_reach(parameters: xr.Dataset, where: xr.DataArray) -> xr.Dataset:
    """The block, with no term acting on these of its parameters."""
    return parameters.assign({name: weight * ~where for name, weight in parameters.items() if name != "offset"})
