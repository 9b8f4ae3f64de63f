#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Write the current tree as a series of patches to a kernel source tree."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from fnmatch import fnmatch
from pathlib import Path

from table import COVER, LEFT_OUT, PATCHES, SHARED, Edit, Patch

TOP = Path(__file__).resolve().parents[2]
PATCH_FILES = "[0-9][0-9][0-9][0-9]-*.patch"


class SeriesError(Exception):
    """The series cannot be made; the message says why."""


def _git(folder: Path, *args: str, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(["git", "-C", folder, *args], env=env, text=True,
                            capture_output=True)
    if result.returncode:
        raise SeriesError(f"git {args[0]}: {result.stderr.strip()}")
    return result.stdout


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns.split())


def assign() -> dict[Patch, list[str]]:
    """Each file goes to the first patch that has a pattern for it."""
    listed = _git(TOP, "ls-files", "-z", "--cached", "--others",
                  "--exclude-standard").split("\0")
    rest = sorted(name for name in listed if (TOP / name).is_file()
                  and not _matches(name, f"{LEFT_OUT} {SHARED}"))
    files = {}
    for patch in PATCHES:
        files[patch] = [name for name in rest if _matches(name, patch.files)]
        rest = [name for name in rest if name not in files[patch]]
        if patch.files and not files[patch]:
            raise SeriesError(f'no file belongs to "{patch.subject}"')
    if rest:
        raise SeriesError("scripts/series/table.py assigns no patch to "
                          + ", ".join(rest))
    return files


def _without(name: str, options: set[str]) -> str:
    """A Kconfig or a Makefile, less what concerns these options."""
    text = (TOP / name).read_text()
    for option in options:
        text = re.sub(rf"\nconfig {option}\n(\t.*\n|\n(?=\t))*", "", text)
        text = re.sub(rf".*\$\(CONFIG_{option}\).*\n", "", text)
    return text.rstrip("\n") + "\n"


class Stage:
    """A scratch repository of just the kernel files that the series needs."""

    def __init__(self, folder: Path, source: Path) -> None:
        self._folder = folder
        self._later = {patch.option for patch in PATCHES if patch.option}
        # The user's identity, but no hook, signing or format of theirs.
        self._env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            name, email, _ = re.split(
                " <|> ", _git(TOP, "var", f"GIT_{role}_IDENT"))
            self._env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}

        self.git("init", "-q")
        for name in {name for patch in PATCHES for name in patch.needs()}:
            if (source / name).is_dir():
                # The tree may have been built in.
                for pattern in ("*.[ch]", "Kconfig", "Makefile"):
                    for path in (source / name).glob(pattern):
                        if not path.name.endswith(".mod.c"):
                            self._copy(source, f"{name}/{path.name}")
            elif (source / name).is_file():
                self._copy(source, name)
            else:
                raise SeriesError(f"{source} has no {name}")
        self._commit("base")

    def git(self, *args: str) -> str:
        return _git(self._folder, *args, env=self._env)

    def _copy(self, root: Path, name: str) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, self._folder / name)

    def _commit(self, message: str, *flags: str) -> None:
        self.git("add", "--all", "--force")
        self.git("commit", "-q", "-m", message, *flags)

    def _edit(self, edit: Edit) -> None:
        path = self._folder / edit.path
        text, count = re.subn(edit.pattern, edit.replacement, path.read_text(),
                              count=1, flags=re.M)
        if not count:
            raise SeriesError(f"{edit.path} is not as expected: it has no "
                              f"match for {edit.pattern}")
        path.write_text(text)

    def add(self, patch: Patch, files: list[str], signoff: bool) -> None:
        if patch.removes:
            self.git("rm", "-q", "-r", *patch.removes.split())
        for name in files:
            self._copy(TOP, name)
        if patch.option:
            self._later.remove(patch.option)
            for name in SHARED.split():
                (self._folder / name).write_text(_without(name, self._later))
        for edit in patch.edits:
            self._edit(edit)
        self._commit(f"{patch.subject}\n\n{textwrap.dedent(patch.body)}",
                     *["--signoff"] * signoff)


def export(source: Path, output: Path, signoff: bool) -> None:
    if not (source / "MAINTAINERS").is_file():
        raise SeriesError(f"{source} is not a kernel source tree")
    if output.is_relative_to(source):
        raise SeriesError(f"{output} is inside the kernel source tree")
    files = assign()
    with tempfile.TemporaryDirectory(prefix="rds-series-") as scratch:
        stage = Stage(Path(scratch), source)
        for patch in PATCHES:
            stage.add(patch, files[patch], signoff)
        stage.git("format-patch", "--cover-letter", "--no-renames",
                  "--subject-prefix=RFC PATCH net-next", "--no-signature",
                  "--zero-commit", "-o", ".git/out", f"HEAD~{len(PATCHES)}")
        cover, *patches = sorted(Path(scratch, ".git/out").iterdir())

        output.mkdir(parents=True, exist_ok=True)
        for old in output.glob(PATCH_FILES):
            old.unlink()
        for path in patches:
            shutil.copy(path, output)
        # Not a .patch: git am would stop at it, since it changes nothing.
        subject, _, blurb = COVER.partition("\n\n")
        (output / "0000-cover-letter.txt").write_text(
            cover.read_text().replace("*** SUBJECT HERE ***", subject)
            .replace("*** BLURB HERE ***\n", blurb))
    print(f"Wrote a cover letter and {len(patches)} patches to {output}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signoff", action="store_true",
                        help="add your Signed-off-by to each patch")
    parser.add_argument("--check", action="store_true",
                        help="only see that each file belongs to a patch")
    parser.add_argument("source", type=Path, nargs="?", help="left untouched")
    parser.add_argument("output", type=Path, nargs="?",
                        help="numbered patches already there are replaced")
    args = parser.parse_args()
    try:
        if args.check:
            assign()
        elif args.output:
            export(args.source.resolve(), args.output.resolve(), args.signoff)
        else:
            parser.error("name a kernel source tree and an output folder")
    except (SeriesError, OSError) as error:
        print(f"series: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
