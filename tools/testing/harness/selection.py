# SPDX-License-Identifier: GPL-2.0
"""The names of tests and cases, their choice by TEST=NAME[:CASE[/SUBCASE]], and their order."""

from pathlib import Path
from typing import NamedTuple

import pytest

SUBCASE = pytest.StashKey[str]()


class Choice(NamedTuple):
    test: str
    case: str
    subcase: str

    def includes(self, item: pytest.Item) -> bool:
        """A case's name without its [parameters] stands for all of them."""
        case = case_of(item)
        return self.test == name_of_test(item) and self.case in ("", case, case.split("[")[0])


class Needs(NamedTuple):
    """Cases with the same needs share a machine."""

    nodes: int
    settings: tuple[tuple[str, str], ...]


def _parse_choice(text: str) -> Choice:
    test, _, rest = text.partition(":")
    case, _, subcase = rest.partition("/")
    return Choice(test.removesuffix(".sh"), case, subcase)


def _name_of_file(path: Path) -> str:
    return path.stem.removeprefix("test_").replace("_", "-")


def name_of_test(item: pytest.Item) -> str:
    marker = item.get_closest_marker("named")
    return str(marker.args[0]) if marker else _name_of_file(item.path)


def description_of(item: pytest.Item) -> str:
    if marker := item.get_closest_marker("named"):
        return str(marker.args[1])
    assert isinstance(item, pytest.Function)
    return str(item.module.__doc__).splitlines()[0]


def case_of(item: pytest.Item) -> str:
    name = item.name.removeprefix("test_")
    return name.split("[")[0] if item.get_closest_marker("named") else name


def needs_of(item: pytest.Item) -> Needs:
    """No nodes means no guest."""
    fixtures = getattr(item, "fixturenames", ())
    marker = item.get_closest_marker("machine")
    settings = dict(marker.kwargs) if marker else {}
    nodes = settings.pop("nodes", ("machine" in fixtures) + ("pair" in fixtures))
    return Needs(nodes, tuple((name, str(value)) for name, value in sorted(settings.items())))


def _rank(item: pytest.Item) -> tuple[int, Needs]:
    """The longest come first, and last the many short ones that even out the jobs."""
    needs = needs_of(item)
    if ("KERNEL", "debug") in needs.settings:
        return 0, needs
    return {Needs(0, ()): 2, Needs(1, ()): 3}.get(needs, 1), needs


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--test", type=_parse_choice, action="append", default=[], help="as TEST")


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Spares the import of other tests, unless a name is no file's."""
    if not collection_path.match("test_*.py"):
        return None
    wanted = {choice.test for choice in config.option.test}
    files = {_name_of_file(path) for top in config.args for path in Path(top).glob("test_*.py")}
    is_needless = wanted and wanted <= files and _name_of_file(collection_path) not in wanted
    return True if is_needless else None


def _refuse(choice: Choice, items: list[pytest.Item]) -> pytest.UsageError:
    if cases := [case_of(item) for item in items if name_of_test(item) == choice.test]:
        problem, names = f"{choice.test} has no case '{choice.case}'", cases
    else:
        problem, names = f"no test is named '{choice.test}'", sorted({*map(name_of_test, items)})
    return pytest.UsageError(f"{problem}; choose from: {' '.join(names)}")


def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if all(m.args[0] for m in item.iter_markers("wanted"))]
    choices: list[Choice] = session.config.option.test
    chosen = set() if choices else set(items)
    for choice in choices:
        included = [item for item in items if choice.includes(item)]
        # A file that could not be imported has been reported already.
        if not included and not session.testsfailed:
            raise _refuse(choice, items)
        for item in included:
            item.stash[SUBCASE] = choice.subcase
        chosen.update(included)

    items[:] = sorted((item for item in items if item in chosen), key=_rank)
    for item in items:
        item.user_properties.append(("name", f"{name_of_test(item)}:{case_of(item)}"))
