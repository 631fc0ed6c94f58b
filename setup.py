"""Compiles the kernels once for each instruction set."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl"]}
if only := os.environ.get("FASTGD_BUILD_ONLY"):  # a quicker build while developing
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}

# -fno-wrapv undoes Python's own flag, which keeps index loops from being optimised.
FLAGS = ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", "-ffp-contract=fast"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}
LINK_FLAGS = []
if os.environ.get("FASTGD_CHECKED"):  # see scripts/sanitize
    LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    FLAGS += [*LINK_FLAGS, "-O1", "-g1"]
    DIRECTIVES |= {"boundscheck": True, "initializedcheck": True}


class BuildKernels(build_ext):
    """Adds OpenMP where the compiler has it."""

    def build_extensions(self):
        compile_flags, link_flags = ["-fopenmp"], ["-fopenmp"]
        if sys.platform == "darwin":
            compile_flags, link_flags = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
        if self.has_openmp(compile_flags, link_flags):
            for extension in self.extensions:
                extension.extra_compile_args += compile_flags
                extension.extra_link_args += link_flags
        else:
            self.warn("OpenMP was not found: fastgd will run on one thread")
        self.parallel = self.parallel or True
        super().build_extensions()

    def has_openmp(self, compile_flags, link_flags):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint probe(void) { return omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=compile_flags)
                self.compiler.link_shared_object(
                    objects, str(probe.with_suffix(".so")), extra_postargs=link_flags
                )
            except (CompileError, LinkError):
                return False
        return True


def extension(name, flags, depends=()):
    return Extension(
        f"fastgd._kernels._{name}",
        [f"src_cython/_{name}.pyx"],
        include_dirs=["src_cython"],
        depends=list(depends),
        extra_compile_args=FLAGS + flags,
        extra_link_args=list(LINK_FLAGS),
    )


headers = sorted(str(path) for path in Path("src_cython").glob("*.h"))
kernels = [extension(name, flags, headers) for name, flags in INSTRUCTION_SETS.items()]
setup(
    ext_modules=cythonize(
        [*kernels, extension("cpu", [])], build_dir="build/cython", compiler_directives=DIRECTIVES
    ),
    cmdclass={"build_ext": BuildKernels},
)
