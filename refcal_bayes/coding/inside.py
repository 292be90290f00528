"""What runs inside the sandbox. Its text is sent there, and nothing imports it."""

import io
import json
import os
import random
import resource
import sys


class _Discarded(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def main() -> None:
    job = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_CPU, (job["seconds"], job["seconds"] + 1))
    for limit, most in [("AS", job["bytes"]), ("NOFILE", 64), ("FSIZE", 0), ("CORE", 0)]:
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
    random.seed(0)  # some tests draw their inputs
    sys.stdout = sys.stderr = _Discarded()
    os.write(1, job["started"].encode())

    names: dict[str, object] = {"__name__": "solution"}
    sys.modules["solution"] = sys.modules["__main__"]  # dataclasses look their module up
    exec(job["solution"], names)
    # The tests have names of their own, so that neither side can replace the other's helpers.
    tests = dict(names)
    exec(job["test"], tests)
    tests[job["entry_point"]] = names[job["entry_point"]]
    exec(f"check({job['entry_point']})", tests)
    os.write(1, job["passed"].encode())  # code that exits early never gets here
    os._exit(0)


if __name__ == "__main__":
    main()
