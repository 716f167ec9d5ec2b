#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Prints rust-project.json: the kernel's crates and ours. Runs in the build root."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SOURCE = Path("/rsig/src")
OUTPUT = Path("/rsig/build/module")
MOUNTS = {"src": str(SOURCE), "kernel": "/rsig/kernel", "build": "/rsig/build", "usr": "/usr"}
# What Kbuild gives every crate of a module.
KERNEL_CRATES = ("core", "kernel", "pin_init", "zerocopy", "zerocopy_derive")


def our_crates() -> Iterator[tuple[str, Path, list[str]]]:
    for line in (OUTPUT / "crates.txt").read_text().splitlines():
        name, root, *uses = line.split()
        yield name, SOURCE / root, uses
    for folder in ("samples", "tools/testing/selftests"):
        for path in sorted((SOURCE / folder).rglob("*.rs")):
            if "\nmodule! {" in path.read_text():
                yield path.stem, path, ["rdma_ulp", "rust_blk"]


def add_our_crates(crates: list[dict[str, Any]]) -> None:
    index = {crate["display_name"]: number for number, crate in enumerate(crates)}
    for name, root, uses in our_crates():
        index[name] = len(crates)
        crates.append(
            {
                "display_name": name,
                "root_module": str(root),
                "is_workspace_member": True,
                "edition": crates[index["kernel"]]["edition"],
                "cfg": crates[index["kernel"]]["cfg"],
                "deps": [
                    {"crate": index[used], "name": used}
                    for used in (*KERNEL_CRATES, *uses)
                    if used in index
                ],
                "env": {
                    "RUST_MODFILE": name,
                    "RDMA_BINDINGS": str(OUTPUT / "rust/bindings/bindings_generated.rs"),
                },
            }
        )
    bindings = crates[index["rdma_bindings"]]
    folders = [str(top / "rust/bindings") for top in (SOURCE, OUTPUT)]
    bindings["source"] = {"include_dirs": folders, "exclude_dirs": []}


def on_host(value: object, folders: dict[str, str]) -> object:
    """Replaces the build root's paths with the host's."""
    if isinstance(value, dict):
        return {key: on_host(item, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [on_host(item, folders) for item in value]
    if isinstance(value, str):
        for name, mount in MOUNTS.items():
            if f"{value}/".startswith(f"{mount}/"):
                return folders[name] + value.removeprefix(mount)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, mount in MOUNTS.items():
        parser.add_argument(f"--{name}", required=True, help=f"the host's name for {mount}")
    folders = vars(parser.parse_args())

    project = json.loads(Path("/rsig/kernel/prepared/rust-project.json").read_text())
    for crate in project["crates"]:
        crate["is_workspace_member"] = False
    add_our_crates(project["crates"])
    print(json.dumps(on_host(project, folders), indent=1))


if __name__ == "__main__":
    main()
