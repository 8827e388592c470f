"""Builds each ext/NAME.pyx as parttrack_cli._ext.NAME, and ships configs/ and the reference with it."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# The trackers are chaotic, so the compiler may neither fuse nor reorder floating-point operations.
GCC_FLAGS = ["-O3", "-g1", "-ffp-contract=off", "-fno-math-errno"]
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else GCC_FLAGS
HEADERS = sorted(path.as_posix() for path in Path("ext").glob("*.h"))

kernels = [
    Extension(
        f"parttrack_cli._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=["ext"],
        define_macros=[("LOOPS", f"<{source.stem}.h>")],  # See ext/lanes.h.
        depends=HEADERS,
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("ext").glob("*.pyx"))
]
# Cython's support for memory views is compiled once, not into each kernel, which halves the build.
support = Extension("parttrack_cli._ext._support", ["_support.c"], extra_compile_args=FLAGS)

setup(
    options={"build_ext": {"parallel": os.cpu_count()}},
    packages=[*find_packages(include=["parttrack_cli*"]), "parttrack_cli.configs", "parttrack_cli.results"],
    package_dir={"parttrack_cli.configs": "configs", "parttrack_cli.results": "results"},
    package_data={
        "": ["py.typed", "templates/*"],
        "parttrack_cli.configs": ["**/*.toml", "annotations/*/*"],
        "parttrack_cli.results": ["reference.json"],
    },
    include_package_data=False,
    ext_modules=cythonize(
        [*kernels, support],
        shared_utility_qualified_name=support.name,
        build_dir="build/cython",
        include_path=["ext"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "allow_none_for_extension_args": False,  # No kernel takes None for an array.
        },
    ),
)
