# SPDX-License-Identifier: GPL-2.0
"""How make test counts: a test that breaks off must never pass."""

import textwrap

import pytest

from ..harness.foreign_results import from_cargo, from_ktap
from ..harness.host import Host

PASSING = "def test_first(): pass\n"


def run_suite(host: Host, source: str, *options: str) -> tuple[int, list[str]]:
    """Returns the exit status and the KTAP of a test "sample" that has these cases."""
    (host.folder / "test_sample.py").write_text("import os, pytest\n" + textwrap.dedent(source))
    command = (
        '"$RSIG_SRC/tools/workbench/python" -m pytest -c "$RSIG_SRC/tools/testing/pytest.ini"'
        ' --rootdir=. -p testing.conftest --results="$PWD" "$PWD" "$@" 3>&1 >pytest.log'
    )
    result = host.attempt("bash -c", command, "bash", *options)
    return result.status, result.output.splitlines()


def test_each_case_counts_once(host):
    source = """
        def test_a(): print("ok 9")
        def test_b(): assert False
        def test_c(subcases):
            for name in "xyz":
                subcases.run(name, int)
    """
    status, lines = run_suite(host, source)
    assert (status, lines[-1]) == (1, "4 passed, 1 failed")
    results = [("sample:a", "ok"), ("sample:b", "not ok"), ("sample:c", "ok")]
    assert from_ktap("\n".join(lines)) == results
    assert from_ktap("\n".join(lines), "  ") == [(name, "ok") for name in "xyz"]

    status, lines = run_suite(host, source, "--test=sample:c/y")
    assert (status, lines[-1]) == (0, "1 passed, 0 failed")
    status, lines = run_suite(host, source, "--test=sample:c/missing")
    assert (status, lines[-1]) == (1, "0 passed, 1 failed")


@pytest.mark.parametrize(
    ("case", "totals"),
    [
        ("def test_it(): pytest.skip()", "1 passed, 0 failed, 1 skipped"),
        ("@pytest.mark.xfail\ndef test_it(): pass", "1 passed, 0 failed, 1 skipped"),
        ("def test_it(request): request.addfinalizer(lambda: 1 / 0)", "1 passed, 1 failed"),
        ("def test_it(): pytest.exit('', 0)", "1 passed, 1 failed"),
        ("def test_it(subcases): subcases.add([])", "1 passed, 1 failed"),
        ("1 / 0", "0 passed, 2 failed"),
    ],
    ids=["skip", "xfail", "teardown", "exit", "empty", "import"],
)
def test_anything_but_a_pass_fails_the_run(host, case, totals):
    status, lines = run_suite(host, PASSING + case)
    assert (status, lines[-1]) == (1, totals)


def test_complaint_of_the_kernel_fails_its_own_case_alone(host):
    source = """
        def test_a(guest): guest.write("/dev/kmsg", "WARNING: this is a drill")
        def test_b(guest): guest.run("true")
    """
    status, lines = run_suite(host, source)
    assert (status, from_ktap("\n".join(lines))) == (
        1,
        [("sample:a", "not ok"), ("sample:b", "ok")],
    )
    assert len([*host.folder.glob("guest-*")]) == 2


def test_job_that_dies_fails_its_case(host):
    jobs = "-p", "xdist.plugin", "--numprocesses=1", "--dist=worksteal"
    status, lines = run_suite(host, PASSING + "def test_it(): os._exit(0)", *jobs)
    assert (status, lines[-1]) == (1, "1 passed, 1 failed")


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("1..1\nok 1 a # SKIP", ("a # SKIP", "skip")),
        ("1..1\nok 1 a # XFAIL", ("a # XFAIL", "skip")),
        ("ok 1 a", ("no plan", "not ok")),
        ("1..2\nok 1 a", ("planned 2 cases, reported 1", "not ok")),
        ("1..1\nok 1 a\n1..1", ("more than one plan", "not ok")),
        ("1..1\nok 1 a\nBail out! no disk", ("bailed out", "not ok")),
    ],
    ids=["skip", "xfail", "no-plan", "short", "two-plans", "bail-out"],
)
def test_flawed_ktap_is_no_pass(text, last):
    assert from_ktap(text)[-1] == last


def test_cargo_results_become_subcases():
    text = (
        "running 3 tests\ntest a ... ok\ntest b ... FAILED\ntest c ... ignored\n"
        "running 1 test\ntest lib.rs - d (line 1) ... ok\n"
    )
    assert [each.result for each in from_cargo(text)] == ["ok", "not ok", "skip", "ok"]
    assert from_cargo(text + "running 1 test\n")[-1].result == "not ok"
