"""No compiled kernel outlives a change to anything that was built into it."""

import os
import re
import subprocess
import sys

import numba
import numpy as np

from refcal_bayes.engine import compiled
from refcal_bayes.engine.posterior import BoundKernel

FILES = {
    "__init__": "",
    "constants": "FIRST = 1\nSECOND = 10\n",
    "part": "from refcal_bayes.jit import inlined\nfrom toy.constants import SECOND\n"
    "@inlined\ndef part():\n    return 2 * SECOND\n",
    "whole": "import numpy as np\nfrom refcal_bayes.jit import kernel\nfrom toy.constants import FIRST\n"
    "from toy.part import part\n"
    "@kernel\ndef whole(rows, data):\n    return np.full(1, 1.0 * FIRST + part()), rows\n",
}
BOTH_ROUTES = """
import ctypes
import numpy as np
from refcal_bayes.engine import buffers, compiled
from refcal_bayes.engine.posterior import BoundKernel
from toy.whole import whole

kernel, rows = BoundKernel(whole, (1, 1), (np.zeros(1),)), np.zeros((1, 1))
data, pointer = buffers.pack(kernel.data), rows.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
callback = compiled._kernel_callback(kernel)
print(kernel(rows)[0][0], callback.ctypes(pointer, pointer, 1, 1, data.ctypes.data), callback.cache_hits)
"""


def test_a_change_in_another_file_renews_the_kernel_and_its_callback(tmp_path):
    (package := tmp_path / "toy").mkdir()
    for name, source in FILES.items():
        (package / f"{name}.py").write_text(source)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def result_after(name, old, new):
        (package / f"{name}.py").write_text((package / f"{name}.py").read_text().replace(old, new))
        command = [sys.executable, "-c", BOTH_ROUTES]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert result_after("part", "", "") == ["21.0", "21.0", "0"]
    assert result_after("part", "", "") == ["21.0", "21.0", "1"]
    assert result_after("constants", "FIRST = 1", "FIRST = 2") == ["22.0", "22.0", "0"]
    assert result_after("constants", "SECOND = 10", "SECOND = 20") == ["42.0", "42.0", "0"]
    assert result_after("part", "2 * SECOND", "3 * SECOND") == ["62.0", "62.0", "0"]


@numba.njit
def first_row(rows, matrix, others):
    return np.full(1, matrix[0, 0] * others[0]), rows


def test_no_two_compiled_closures_share_a_name(monkeypatch, tmp_path):
    """Code from another process's cache is linked by name, and would call the wrong one."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    names = []
    for dtype in (np.float64, np.float32):
        data = np.ones((2, 3), dtype), (2.0, np.ones(1, bool))
        callback = compiled._kernel_callback(BoundKernel(first_row, (1, 1), data))
        names.append(set(re.findall(r"(_ZN12refcal_bayes\w*?locals\w*?)B\d+v\d+", callback.inspect_llvm())))
    assert all(names) and names[0].isdisjoint(names[1])
