"""Prints the licences of the crates in the binary, given the workspace's manifest and any other target than this one."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOTS = ("clstep", "clstep-library")
LICENCE_NAMES = ("licen", "copying", "copyright", "notice")


def linked_crates(manifest: str, target: str) -> Iterator[dict[str, Any]]:
    command = ["cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={target}"]
    metadata = json.loads(subprocess.check_output([*command, "--manifest-path", manifest]))
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    pending = [member for member in metadata["workspace_members"] if crates[member]["name"] in ROOTS]
    reached = set()
    while pending:
        crate = pending.pop()
        if crate not in reached:
            reached.add(crate)
            # Dependencies of tests and of build scripts have a kind.
            pending += [edge["pkg"] for edge in edges[crate] if any(not use["kind"] for use in edge["dep_kinds"])]
    return (crates[crate] for crate in sorted(reached) if crates[crate]["source"])


def main(manifest: str, target: str = "host-tuple") -> None:
    lines = ["clstep is built from these crates. The licence texts that they come with follow.", ""]
    users = defaultdict(list)
    for crate in linked_crates(manifest, target):
        lines.append(f"{crate['name']} {crate['version']}: {crate['license']}")
        for path in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if path.is_file() and path.name.lower().startswith(LICENCE_NAMES):
                users[path.read_text("utf-8", "replace").strip()].append(crate["name"])
    for text, names in users.items():
        lines += ["", "=" * 80, ", ".join(names), "=" * 80, "", text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
