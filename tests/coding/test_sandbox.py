"""The sandbox, against files and a loopback server of the tests' own."""

import select
import socket

import pytest
from helpers import program

from refcal_bayes.coding.sandbox import Program, Sandbox

TEST = "def check(candidate):\n    assert candidate() == 1"


@pytest.fixture(autouse=True)
def bubblewrap():
    program("bwrap")


def verdict(*lines):
    """Of a function that does this, and then returns the right answer."""
    body = "".join(f"    {line}\n" for line in ["import os, sys", *lines, "return 1"])
    return Sandbox(1).run(Program(f"def f():\n{body}", TEST, "f")).verdict


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pass", "passed"),
        ("import hashlib, decimal, dataclasses, numpy; numpy.eye(3) @ numpy.eye(3)", "passed"),
        ("[print('x' * 1000) for _ in range(10_000)]", "passed"),
        ("return 2", "failed"),
        ("sys.exit(0)", "failed"),
        ("os._exit(0)", "failed"),
        ("input()", "failed"),
        ("f()", "failed"),
        ("while True: pass", "timeout"),
        ("while True: print('x' * 1000)", "timeout"),
        ("import time; time.sleep(600)", "timeout"),
        ("while True: os.write(1, b'x' * 1000)", "failed"),
        ("bytearray(2 * 2**30)", "failed"),
        ("os.fork()", "failed"),
        ("import subprocess; subprocess.run([sys.executable, '-V'])", "failed"),
        ("open('/made', 'w')", "failed"),
        ("import pandas", "failed"),
    ],
)
def test_verdicts_and_limits(line, expected):
    assert verdict(line) == expected


def test_it_has_none_of_the_users_files_or_variables(tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("mine")
    monkeypatch.setenv("A_KEY", "mine")
    assert verdict(f"open({str(secret)!r}).read()") == verdict(f"os.remove({str(secret)!r})") == "failed"
    assert verdict(f"assert not os.path.exists({__file__!r}) and 'A_KEY' not in os.environ") == "passed"
    assert secret.read_text() == "mine"


def test_it_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert verdict("import socket", f"socket.create_connection({server.getsockname()}, 1)") == "failed"
        assert not select.select([server], [], [], 0)[0]


def test_a_sandbox_that_does_not_start_gives_no_verdict_on_the_code(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert verdict("pass") == "broken"
    (fake := tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 0")
    fake.chmod(0o755)
    assert Sandbox(1).run(Program("", TEST, "f")) == ("broken", "no namespaces")


def test_the_code_and_the_tests_keep_their_own_helpers():
    code = "def check(): return 2\ndef truth(): return 2\ndef f(): return check()"
    test = "def truth(): return {}\ndef check(candidate): assert candidate() == truth()"
    assert [Sandbox(1).run(Program(code, test.format(n), "f")).verdict for n in (1, 2)] == ["failed", "passed"]
