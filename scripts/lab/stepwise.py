# SPDX-License-Identifier: GPL-2.0
"""Apply the patches one by one, and build what each of them adds.

The configuration is Debian's, whose list of exports stands in for a vmlinux.
So modpost finds every undefined symbol, and no whole kernel has to be built.
"""

import os
import re
import tempfile
from pathlib import Path

import build
import kernels
import patched
from host import CACHE, JOBS, Arg, LabError, lock, run, say
from patched import TREE

_PREPARED = CACHE / "series-prepared"
_CONFIG = {"RDS": "m", "RDS_RDMA": "m", "RDS_TCP": "m", "RDS_NG": "y",
           "KUNIT": "m", "RDS_KUNIT_TEST": "m", "HEADERS_INSTALL": "y",
           "SAMPLES": "y", "SAMPLE_RDS": "y", "DEBUG_INFO_NONE": "y"}


def _make(*args: Arg) -> str:
    output = run("make", JOBS, *args)
    if warnings := re.findall(r".*\bwarning:.*", output, re.I):
        raise LabError("\n".join(warnings))
    return output


def _kernel(*args: Arg) -> str:
    # Or the version would change with each commit, and all be built again.
    return _make("-C", TREE, f"O={_PREPARED}", "LOCALVERSION=", *args)


def _configure(**changes: str) -> None:
    """Options that the tree does not have yet take no effect."""
    values = _CONFIG | changes
    names = "|".join([*values, r"DEBUG_INFO_DWARF\w+"])
    stock = re.sub(rf".*\bCONFIG_({names})\b.*\n", "",
                   (kernels.NEWEST.kdir() / ".config").read_text())
    kernels.set_up(TREE, _PREPARED, stock + "".join(
        f"CONFIG_{name}={value}\n" for name, value in values.items()))
    _kernel("olddefconfig", "modules_prepare")


def _list_exports() -> None:
    """Debian's kernel has the old RDS, and lacks KUnit."""
    stock = (kernels.NEWEST.kdir() / "Module.symvers").read_text()
    code = "".join(map(Path.read_text, (TREE / "lib/kunit").glob("*.c")))
    kunit = {*re.findall(r"^EXPORT_SYMBOL\w*\((\w+)", code, re.M)}
    (_PREPARED / "Module.symvers").write_text(
        re.sub(r".*\tnet/rds/.*\n", "", stock) + "".join(
            f"0x00000000\t{name}\tvmlinux\tEXPORT_SYMBOL_GPL\t\n"
            for name in sorted(kunit)))


def _modules(into: Path) -> tuple[set[str], set[str]]:
    """Build net/rds. Returns the C files compiled, and those in a module."""
    def source(product: Path) -> str:
        return f"net/rds/{product.relative_to(into).with_suffix('.c')}"

    into.mkdir(exist_ok=True)
    _make("-C", _PREPARED, f"M={TREE}/net/rds", f"MO={into}", "modules")
    modules = [into / name for name
               in (into / "modules.order").read_text().split()]
    return ({source(path) for path in into.rglob("*.o")},
            {source(into / name) for module in modules
             if module.with_suffix(".ko").exists()
             for name in module.with_suffix(".mod").read_text().split()})


def _compiled(output: str, folder: Path) -> set[str]:
    """The C files that make gave to a compiler, and those they include."""
    commands = re.findall(r"^\s*(?:cc|gcc|clang)\b.*",
                          output.replace("\\\n", ""), re.M)
    paths = [folder / word for word in " ".join(commands).split()
             if word.endswith(".c")]
    for path in paths:
        paths += [path.parent / name for name in re.findall(
            r'^#include "(.*\.c)"', path.read_text(), re.M)]
    return {os.path.relpath(path, TREE) for path in paths}


def _programs(changed: list[str], scratch: Path) -> set[str]:
    """Build those in the folders that changed. Returns the files compiled."""
    selftests = TREE / build.SELFTESTS
    recipes: dict[str, tuple[Arg, ...]] = {
        build.SAMPLES: ("-C", TREE, f"O={_PREPARED}", "LOCALVERSION=", "V=1",
                        f"{build.SAMPLES}/"),
        build.RDSCTL: ("-C", TREE / build.RDSCTL),
        build.SELFTESTS: ("-C", selftests.parent, f"O={scratch}", "V=1",
                          "TARGETS=rds", "FORCE_TARGETS=1",
                          f"KHDR_INCLUDES=-isystem {_PREPARED}/usr/include"),
        f"{build.SELFTESTS}/bench": ("-C", selftests / "bench"),
        "tools/testing/rds": ("-C", TREE / "tools/testing/rds", "programs"),
    }
    return {name for folder, recipe in recipes.items()
            if any(name.startswith(f"{folder}/") for name in changed)
            for name in _compiled(_make(*recipe), TREE / folder)}


def _changed(kinds: str) -> list[str]:
    """By the last patch."""
    return patched.git("diff", "--name-only", "--no-renames",
                       f"--diff-filter={kinds}", "HEAD~").split()


def _old_builds(scratch: Path) -> None:
    """Without the option, the modules are those of the kernel's own files."""
    _configure(RDS_NG="n")
    _, linked = _modules(scratch / "old")
    old = {f"net/rds/{path.name}" for path
           in (kernels.newest_source() / "net/rds").glob("*.c")}
    if linked != old:
        raise LabError("without CONFIG_RDS_NG, the modules differ by "
                       + " ".join(sorted(linked ^ old)))
    _configure()


def check(patch: Path, scratch: Path, linkers: dict[str, str]) -> None:
    """Call after each patch in turn, with the same `scratch`."""
    added, changed = _changed("A"), _changed("AM")
    for name in added:
        if name.startswith(build.SELFTESTS) and name.endswith(".h"):
            # Every program depends on it, though no earlier one includes it.
            os.utime(TREE / name, (1, 1))
    patches = sorted(patch.parent.glob("*.patch"))
    if patch == patches[0] or any("Kconfig" in name for name in changed):
        _configure()
        _list_exports()

    compiled = _programs(changed, scratch)
    for name in changed:
        if name.startswith("drivers/") and name.endswith(".c"):
            _kernel(f"{name[:-2]}.o")
            compiled.add(name)
    note = ""
    if any(name.startswith(("net/", "include/")) for name in changed):
        objects, linked = _modules(scratch / "modules")
        compiled |= objects
        due = {name for name, linker in linkers.items() if linker < patch.name}
        if missing := due - linked:
            raise LabError(f"not linked: {' '.join(sorted(missing))}")
        waiting = {*linkers} & objects - linked
        note = f"; {len(linked)} linked into modules, {len(waiting)} waiting"

    sources = {name for name in changed if name.endswith(".c")}
    if missing := sources - compiled:
        raise LabError(f"not compiled: {' '.join(sorted(missing))}")
    if patch == patches[-2]:
        # The last patch removes them.
        _old_builds(scratch)
        note += "; the old modules still build"
    say(f"{patch.name}: {len(sources)} C files compiled{note}")


def each_builds() -> None:
    def after(patch: Path) -> None:
        try:
            check(patch, Path(scratch), linkers)
        except LabError as error:
            raise LabError(f"{patch.name}:\n{error}") from None

    linkers = patched.linkers()
    with lock(patched.LOCK), tempfile.TemporaryDirectory() as scratch:
        patched.apply(after)
