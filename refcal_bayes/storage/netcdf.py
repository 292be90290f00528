"""Reading and writing `posterior.nc`, and the record of where it came from."""

from collections.abc import Hashable
from importlib.metadata import version
from pathlib import Path

import msgspec
import xarray as xr

from refcal_bayes.errors import InputError
from refcal_bayes.spec import Spec

FORMAT_VERSION = 3
FILE_NAME = "posterior.nc"
ATTRIBUTE = "refcal_bayes"
IMPORTED_ON_WRITING = ("h5netcdf", "h5py", "dask", "distributed")  # by xarray
_LIBRARIES = ("refcal-bayes", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "pandas", "xarray")


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int


class Provenance(_Versioned, frozen=True):
    spec: Spec
    versions: dict[str, str]
    target_accept: float | None  # of the run that was kept. It is not known if the user ran the sampler
    tune: int | None
    draws: int  # stored for each chain
    thin: int
    divergences: int
    failed_checks: tuple[str, ...] | None = None  # under `spec`, if they were run before saving
    pymc_changes: tuple[str, ...] = ()  # the variables that the user replaced or added in PyMC

    @property
    def is_of_this_release(self) -> bool:
        return self.versions[_LIBRARIES[0]] == version(_LIBRARIES[0])


def library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def provenance_attrs(record: Provenance) -> dict[Hashable, str]:
    return {ATTRIBUTE: msgspec.json.encode(record).decode()}


def provenance(tree: xr.DataTree) -> Provenance:
    return msgspec.json.decode(tree.attrs[ATTRIBUTE], type=Provenance)


def encoded(tree: xr.DataTree) -> bytes:
    """HDF5 handles a full disk badly, so the file is built in memory. Checksums expose later damage."""
    filters = {"fletcher32": True, "shuffle": True, "zlib": True, "complevel": 1}
    encoding = {
        node.path: {name: filters for name, data in node.data_vars.items() if data.dtype.kind in "fi"}
        for node in tree.subtree
    }
    with tree.to_netcdf(engine="h5netcdf", encoding=encoding) as content:  # a view left in a traceback crashes Python
        return bytes(content)


def read_tree(source: Path) -> xr.DataTree:
    """Open a stored fit, given the file or its folder."""
    path = source / FILE_NAME if source.is_dir() else source
    if not path.is_file():
        raise InputError(f"There is no saved fit at {path}. Make one with `refcal-bayes fit OUTCOMES --out DIR`.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, cut short or not a netCDF file. Copy it again, or refit.") from error
    try:
        stored = msgspec.json.decode(tree.attrs[ATTRIBUTE], type=_Versioned).format_version
    except (KeyError, TypeError, msgspec.DecodeError) as error:
        raise InputError(f"{path} was not written by refcal-bayes.") from error
    if stored > FORMAT_VERSION:
        raise InputError(f"{path} has format version {stored}, newer than {FORMAT_VERSION}. Upgrade refcal-bayes.")
    return tree
