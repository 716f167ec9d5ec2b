# SPDX-License-Identifier: GPL-2.0
"""Reads the results that other programs print. One that breaks off must never pass."""

import re

from .subcases import Subcase


def _check_plan(planned: int, results: list[Subcase]) -> list[Subcase]:
    if planned == len(results):
        return results
    return [*results, Subcase(f"planned {planned} cases, reported {len(results)}", "not ok")]


def from_ktap(text: str, indent: str = "") -> list[Subcase]:
    """Takes the cases at one depth, which must have one plan."""
    results = []
    for result, name in re.findall(rf"^{indent}(ok|not ok)\b *\d* *(.*)", text, re.M):
        is_skipped = result == "ok" and re.search(r"# *(SKIP|XFAIL|TODO)", name, re.I)
        results.append(Subcase(name, "skip" if is_skipped else result))
    if re.search(r"^Bail out!", text, re.M):
        return [*results, Subcase("bailed out", "not ok")]
    plans = re.findall(rf"^{indent}1\.\.(\d+)", text, re.M)
    if len(plans) != 1:
        return [*results, Subcase("more than one plan" if plans else "no plan", "not ok")]
    return _check_plan(int(plans[0]), results)


def from_cargo(text: str) -> list[Subcase]:
    meaning = {"ok": "ok", "FAILED": "not ok", "ignored": "skip"}
    found = re.findall(r"^test (.*) \.\.\. (ok$|FAILED|ignored)", text, re.M)
    planned = sum(map(int, re.findall(r"^running (\d+) tests?$", text, re.M)))
    return _check_plan(planned, [Subcase(name, meaning[word]) for name, word in found])
