# SPDX-License-Identifier: GPL-2.0
"""The parts of a case: those that a module or a program reports, or steps that share a set-up."""

import re
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple

import pytest

from .selection import SUBCASE


class Subcase(NamedTuple):
    name: str
    # "ok", "not ok" or "skip".
    result: str


class _ChosenOneHasRunError(BaseException):
    """Ends the case: its later checks count on all of its parts."""


def essence(name: str) -> str:
    """Only letters and digits tell two names apart, so that one can be typed without quotes."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


class Subcases:
    def __init__(self, chosen: str = "") -> None:
        self.chosen = chosen
        self.results: list[Subcase] = []

    def includes(self, name: str) -> bool:
        return not self.chosen or essence(name) == essence(self.chosen)

    def run[**P](
        self, name: str, step: Callable[P, object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """A step must not depend on an earlier one. The first that fails ends the case."""
        if self.includes(name):
            try:
                step(*args, **kwargs)
            except BaseException:
                self.results.append(Subcase(name, "not ok"))
                raise
            self.add([Subcase(name, "ok")])

    def add(self, results: Iterable[Subcase], details: str = "") -> None:
        """Takes results from elsewhere. There must be some, and all must be passes."""
        results = [each for each in results if self.includes(each.name)]
        self.results += results
        if not results or any(each.result != "ok" for each in results):
            problems = [f"{result}: {name}" for name, result in results if result != "ok"]
            pytest.fail("\n".join([details, *(problems or ["no subcase has run"])]), pytrace=False)
        if self.chosen:
            raise _ChosenOneHasRunError


@pytest.fixture
def subcases(request: pytest.FixtureRequest) -> Subcases:
    return Subcases(request.node.stash.get(SUBCASE, ""))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None]:
    try:
        yield
        if chosen := item.stash.get(SUBCASE, ""):
            pytest.fail(f"the case has no subcase '{chosen}'", pytrace=False)
    except _ChosenOneHasRunError:
        pass
    finally:
        if isinstance(subcases := item.funcargs.get("subcases"), Subcases):
            item.user_properties.append(("subcases", [*map(tuple, subcases.results)]))
