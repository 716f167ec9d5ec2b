#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Checks that the imports within each Rust crate point one way.

A file declares its modules in layers: one paragraph each, lowest first. Nothing may import a later
layer, or what the crate's root defines. The modules of one file, with that file, form no cycle.
Only a crate's last layer may import rdma::provider. A re-export counts as an import of the file
that defines the item.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Names = tuple[str, ...]

TOP_ONLY = ("rdma", "provider")

NOT_CODE = re.compile(r"""(?m)^[ \t]*//.*\n|//.*|'(?:\\.|[^\\'])'|"(?:\\[\s\S]|[^\\"])*\"""")
DECLARATION = re.compile(r"\bmod (\w+);")
EXPORTED_MACRO = re.compile(r"#\[macro_export\]\s*macro_rules! (\w+)")
USE = re.compile(r"\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def expand(tree: str) -> Iterator[tuple[str, Names]]:
    """Yield the name and the path of each item of a use declaration."""
    prefixes: list[Names] = [()]
    path: Names = ()
    alias = ""
    for token in re.findall(r"as \w+|\w+|[{},]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = ()
        elif token in ("}", ","):
            if path:
                whole = prefixes[-1] + (() if path == ("self",) else path)
                yield alias or whole[-1], whole
            if token == "}":
                prefixes.pop()
            path, alias = (), ""
        elif token.startswith("as "):
            alias = token.removeprefix("as ")
        else:
            path += (token,)


class Module:
    def __init__(self, file: Path, parent: "Module | None" = None, layer: int = 0) -> None:
        self.file = file
        self.layer = layer
        self.lineage: list[Module] = [*(parent.lineage if parent else []), self]
        code = NOT_CODE.sub("", file.read_text())
        used = [item for tree in USE.findall(code) for item in expand(tree)]
        self.aliases = dict(used)
        self.paths = {path for _, path in used}
        self.paths |= {tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))}
        self.macros = EXPORTED_MACRO.findall(code)

        folder = file.with_suffix("") if parent else file.parent
        self.children: dict[str, Module] = {
            name: Module(folder / f"{name}.rs", self, layer)
            for layer, paragraph in enumerate(code.split("\n\n"))
            for name in DECLARATION.findall(paragraph)
        }

    def walk(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def resolve(self, path: Names, *, in_crate: bool = False) -> "Module | Names":
        """Return the module that defines the item, or else its path outside the crate."""
        if not path:
            return self
        first, rest = path[0], path[1:]
        known = {"crate": self.lineage[0], "super": self.lineage[-2:][0], "self": self}
        if module := (known | self.children).get(first):
            return module.resolve(rest, in_crate=True)
        if alias := self.aliases.get(first):
            return alias + rest if alias[0] == first else self.resolve(alias + rest)
        if not in_crate:
            return path
        return next((module for module in self.walk() if first in module.macros), self)


def branches(source: Module, target: Module) -> tuple[Module, Module]:
    """Return what holds each of them below their common ancestor, which may be one of them."""
    for pair in zip(source.lineage, target.lineage, strict=False):
        if pair[0] is not pair[1]:
            return pair
    if target in source.lineage:
        return source.lineage[len(target.lineage)], target
    return source, target.lineage[len(source.lineage)]


def check(root: Module) -> Iterator[str]:
    top = max((child.layer for child in root.children.values()), default=0)
    # By their common ancestor, what each branch imports.
    graphs: dict[Module, dict[Module, set[Module]]] = defaultdict(lambda: defaultdict(set))
    for source in root.walk():
        for path in sorted(source.paths):
            target = source.resolve(path)
            where = f"{source.file}: {'::'.join(path)}"
            if not isinstance(target, Module):
                if target[:2] == TOP_ONLY and source is not root and source.lineage[1].layer < top:
                    yield f"{where} is for the top layer"
            elif target is not source:
                importer, imported = branches(source, target)
                siblings = len(importer.lineage) == len(imported.lineage)
                if imported is root or (siblings and imported.layer > importer.layer):
                    yield f"{where} is in a higher layer"
                ancestor = max(importer.lineage, imported.lineage, key=len)[-2]
                graphs[ancestor][importer].add(imported)
    for graph in graphs.values():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = " -> ".join(str(module.file) for module in reversed(error.args[1]))
            yield f"a cycle of imports: {cycle}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="each crate's root file")
    faults = [fault for root in parser.parse_args().roots for fault in check(Module(root))]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
