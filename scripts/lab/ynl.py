#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Write the files that the kernel's ynl tools derive from the netlink spec."""

import shutil
import sys
import tempfile
from pathlib import Path

import kernels
from host import TOP, LabError, run, say

SPEC = "Documentation/netlink/specs/rds.yaml"
GENERATED = {
    "include/uapi/linux/rds_netlink.h": ("uapi", "--header"),
    "net/rds/diag/netlink_gen.h": ("kernel", "--header"),
    "net/rds/diag/netlink_gen.c": ("kernel", "--source"),
}


def generate() -> dict[str, str]:
    """The text of each file. The spec is checked against its schema too."""
    source = kernels.source()
    texts = {}
    # The generator wants the spec in something that looks like a kernel tree.
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        (tree / SPEC).parent.mkdir(parents=True)
        (tree / "MAINTAINERS").touch()
        shutil.copy(TOP / SPEC, tree / SPEC)
        shutil.copy(source / "Documentation/netlink/genetlink.yaml",
                    tree / "Documentation/netlink")
        for name, (mode, part) in GENERATED.items():
            output = tree / Path(name).name
            run("/usr/bin/python3", "-B",
                source / "tools/net/ynl/ynl-gen-c.py", "--spec", tree / SPEC,
                "--mode", mode, part, "-o", output)
            texts[name] = output.read_text()
    return texts


def main() -> int:
    try:
        for name, text in generate().items():
            (TOP / name).write_text(text)
    except LabError as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
