#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Write the current tree as a few series of patches to a kernel source."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import makefiles
import manual
import plan
from makefiles import TOP
from plan import SeriesError, Step
from table import SERIES, Edit, Series

COVERS = Path(__file__).with_name("covers")
# What an earlier run may have written. git am would take it for part of ours.
_WRITTEN = r"(\d-[a-z]+-)?(\d{4}-.*\.patch|0000-cover-letter\.txt)"
_KCONFIG, _MAKEFILE = "net/rds/Kconfig", "net/rds/Makefile"


class Stage:
    """A scratch repository of just the kernel files that the series need."""

    def __init__(self, folder: Path, source: Path, todo: plan.Plan) -> None:
        self._folder = folder
        self._left_out = todo.left_out
        self._added: set[str] = set()
        self._waiting: set[str] = set()
        # The user's identity, but no hook, signing or format of theirs.
        self._env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            name, email, _ = re.split(
                " <|> ", plan.git(TOP, "var", f"GIT_{role}_IDENT"))
            self._env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}

        # The tree may have been built in.
        self._old = [f"net/rds/{path.name}"
                     for path in (source / "net/rds").glob("*.[ch]")
                     if not path.name.endswith(".mod.c")]
        theirs = {name for step in todo.steps for name in step.patch.changes()
                  if not (TOP / name).exists()}
        self._git("init", "-q")
        for name in {*theirs, *self._old, _KCONFIG, _MAKEFILE, "MAINTAINERS"}:
            if not (source / name).is_file():
                raise SeriesError(f"{source} has no {name}")
            self._copy(source, name)
        self._old_kconfig = (source / _KCONFIG).read_text()
        self._old_makefile = (source / _MAKEFILE).read_text()
        self._commit("base")

    def _git(self, *args: str) -> str:
        return plan.git(self._folder, *args, env=self._env)

    def _copy(self, root: Path, name: str) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, self._folder / name)

    def _write(self, name: str, text: str) -> None:
        (self._folder / name).write_text(text)

    def _commit(self, message: str, *flags: str) -> None:
        self._git("add", "--all", "--force")
        self._git("commit", "-q", "-m", message, *flags)

    def _edit(self, edit: Edit) -> None:
        text, count = re.subn(edit.pattern, edit.replacement,
                              (self._folder / edit.path).read_text(),
                              count=1, flags=re.M)
        if not count:
            raise SeriesError(f"{edit.path} is not as expected: it has no "
                              f"match for {edit.pattern}")
        self._write(edit.path, text)

    def _maintain(self, paths: list[str]) -> None:
        def entry(found: re.Match[str]) -> str:
            lines = {f"F:\t{path}" for path in paths}
            lines.update(found[2].splitlines())
            return found[1] + "".join(f"{line}\n" for line in sorted(lines))

        self._edit(Edit("MAINTAINERS", r"^(RDS - .*\n(?:[^F\n].*\n)*)"
                                       r"((?:F:.*\n)+)", entry))

    def _grow_build(self) -> None:
        """Make the build files fit the C files that have arrived."""
        names = [name for name in self._added
                 if name.startswith("net/") and name.endswith("/Makefile")]
        linked = self._added - self._waiting
        for main in (name.replace("Makefile", "main.c") for name in names):
            if (TOP / main).exists() and main not in self._added:
                self._write(main, makefiles.outline(main))
                linked.add(main)
        texts = {name: makefiles.grown(name, linked, self._waiting)
                 for name in names}
        if texts and self._old:
            texts[_KCONFIG] = makefiles.kconfig_beside_old(
                self._old_kconfig, "".join(texts.values()))
            texts[_MAKEFILE] = makefiles.beside_old(self._old_makefile,
                                                    texts[_MAKEFILE])
        for name, text in texts.items():
            self._write(name, text)

    def add(self, step: Step, signoff: bool) -> None:
        patch = step.patch
        for name in patch.removes.split():
            (self._folder / name).unlink()
        while patch.replaces and self._old:
            (self._folder / self._old.pop()).unlink()
        for name in step.files:
            self._copy(TOP, name)
            if manual.is_page(name):
                self._write(name, manual.landed(name, self._left_out))
        self._added.update(step.files)
        self._waiting = {*self._waiting, *step.files} if patch.waits else set()
        self._grow_build()
        for edit in patch.edits:
            self._edit(edit)
        if patch.maintains:
            self._maintain(patch.maintains.split())
        self._commit(f"{patch.subject}\n\n{textwrap.dedent(patch.body)}",
                     *["--signoff"] * signoff)

    def mails(self, series: Series) -> dict[str, bytes]:
        """The series that was added last, by the names of its files."""
        folder = self._folder / ".git" / series.name
        self._git("format-patch", "--cover-letter", "--no-renames",
                  f"--subject-prefix=RFC PATCH {series.tree}",
                  "--no-signature", "--zero-commit", "-o", str(folder),
                  f"HEAD~{len(series.patches)}")
        cover, *patches = sorted(folder.iterdir())
        text = (COVERS / f"{series.name}.txt").read_text().format(
            overview=(COVERS / "overview.txt").read_text().strip(),
            testing=(COVERS / "testing.txt").read_text().strip())
        subject, _, blurb = text.partition("\n\n")
        # Not a .patch: git am would stop at it, since it changes nothing.
        return {path.name: path.read_bytes() for path in patches} | {
            "0000-cover-letter.txt":
                cover.read_text().replace("*** SUBJECT HERE ***", subject)
                .replace("*** BLURB HERE ***\n", blurb).encode()}


def export(source: Path, output: Path, signoff: bool) -> None:
    if not (source / "MAINTAINERS").is_file():
        raise SeriesError(f"{source} is not a kernel source tree")
    if output.is_relative_to(source):
        raise SeriesError(f"{output} is inside the kernel source tree")
    todo = plan.make()
    mails: dict[str, bytes] = {}
    with tempfile.TemporaryDirectory(prefix="rds-series-") as scratch:
        stage, steps = Stage(Path(scratch), source, todo), iter(todo.steps)
        for series in SERIES:
            for _, step in zip(series.patches, steps):
                stage.add(step, signoff)
            mails |= {f"{step.series}-{name}": data
                      for name, data in stage.mails(series).items()}

    output.mkdir(parents=True, exist_ok=True)
    for old in output.iterdir():
        if re.fullmatch(_WRITTEN, old.name):
            old.unlink()
    for name, data in mails.items():
        (output / name).write_bytes(data)
    print(f"Wrote {len(todo.steps)} patches in {len(SERIES)} series, each "
          f"with a cover letter, to {output}")


def show() -> None:
    steps = plan.make().steps
    for place, step in enumerate(steps):
        linker = next(each for each in steps[place:] if not each.patch.waits)
        for name in step.files:
            print(step.name(), linker.name(), name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signoff", action="store_true",
                        help="add your Signed-off-by to each patch")
    parser.add_argument("--check", action="store_true",
                        help="only check the table and the manual, and print "
                             "which patch adds each file, and which links it")
    parser.add_argument("source", type=Path, nargs="?", help="left untouched")
    parser.add_argument("output", type=Path, nargs="?",
                        help="numbered patches already there are replaced")
    args = parser.parse_args()
    try:
        if args.check:
            show()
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
