"""Compiles each module that has a .pxd file beside it. With no C compiler, they are interpreted.

CUTLINE_REQUIRE_COMPILED=1 makes a failed compilation an error. CUTLINE_INTERPRETED=1 skips it.
"""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("daemon")
INTRINSICS = SOURCE / "cutline" / "graph" / "cache.pxd"  # it replaces its module in callers
SHARED_RUNTIME = "cutline._cython_runtime"  # one copy of the memoryview code, not one a module
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # annotations are for mypy; the C types are in the .pxd files
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "auto_pickle": False,
    "cpow": True,
    "show_performance_hints": False,  # they are about set-up code, and every user would see them
}
# A fused multiply-add rounds differently, and compiled code must decide as the interpreter does.
C_FLAGS = [] if os.name == "nt" else ["-O2", "-g0", "-ffp-contract=off"]


def extension(name: str, source: Path) -> Extension:
    return Extension(name, [str(source)], extra_compile_args=C_FLAGS)


def extensions() -> list[Extension]:
    modules = [
        extension(".".join(pxd.relative_to(SOURCE).with_suffix("").parts), pxd.with_suffix(".py"))
        for pxd in sorted(SOURCE.rglob("*.pxd"))
        if pxd != INTRINSICS
    ]
    translated = cythonize(
        [extension(SHARED_RUNTIME, SOURCE / "cutline" / "_cython_runtime.c"), *modules],
        compiler_directives=DIRECTIVES,
        include_path=[str(SOURCE)],
        shared_utility_qualified_name=SHARED_RUNTIME,
        nthreads=os.cpu_count() or 0,
        quiet=True,
    )
    for module in translated:
        module.optional = not os.environ.get("CUTLINE_REQUIRE_COMPILED")
    return translated


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=[] if os.environ.get("CUTLINE_INTERPRETED") else extensions(),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
