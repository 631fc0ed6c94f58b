"""Compiles the kernels once for each instruction set of the target CPU."""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
X86_SETS = {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl"]}
INSTRUCTION_SETS = {"baseline": [], **X86_SETS}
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
    "freethreading_compatible": True,
}
LINK_FLAGS = []
if os.environ.get("FASTGD_CHECKED"):  # see scripts/sanitize
    LINK_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    FLAGS += [*LINK_FLAGS, "-O1", "-g1"]
    DIRECTIVES |= {"boundscheck": True, "initializedcheck": True}

# GCC on Windows aligns the stack to 16 bytes, but puts wider vectors there (GCC bug 54412).
MINGW_FLAGS = ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"]
PROBE = """
#ifdef __GNUC__
int is_gnu;
#endif
#ifdef __x86_64__
int is_x86;
#endif
#if defined _WIN64 && !defined __clang__
int is_mingw;
#endif
"""
NEEDS = (
    "fastgd's kernels need GCC or Clang, because they use those compilers' vector types. On "
    "Windows, Microsoft's compiler will not do: install MinGW-w64 (for example with `winget "
    "install BrechtSanders.WinLibs.POSIX.UCRT`) and put its gcc on the PATH, or install a wheel."
)

if sys.platform == "darwin":  # a universal Python would build for both CPUs, and so without AVX2
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


class BuildKernels(build_ext):
    """Asks the compiler what it builds for, which need not be this machine."""

    def run(self):
        if sys.platform == "win32":
            if self.compiler == "msvc" or not shutil.which(os.environ.get("CC", "gcc")):
                raise PlatformError(NEEDS)
            self.compiler = "mingw32"
        super().run()

    def build_extensions(self):
        target = self.target()
        if b"is_gnu" not in target:
            raise PlatformError(NEEDS)
        if b"is_x86" not in target:
            self.extensions[:] = [e for e in self.extensions if not e.name.endswith((*X86_SETS,))]
        is_mingw = b"is_mingw" in target
        translated = cythonize(
            self.extensions, build_dir="build/cython", compiler_directives=DIRECTIVES
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
            extension.extra_compile_args += MINGW_FLAGS * is_mingw
            extension.extra_link_args += ["-static-libgcc", "-s"] * is_mingw
        self.parallel = self.parallel or True
        super().build_extensions()

    def target(self):
        """The compiled probe, whose variables' names tell of the compiler and its target."""
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(PROBE)
            (compiled,) = self.compiler.compile([str(probe)], folder, extra_postargs=["-fno-lto"])
            return Path(compiled).read_bytes()


def extension(name, flags):
    return Extension(
        f"fastgd._kernels._{name}",
        [f"src_cython/_{name}.pyx"],
        include_dirs=["src_cython"],
        depends=sorted(path.as_posix() for path in Path("src_cython").glob("*.h")),
        extra_compile_args=FLAGS + flags,
        extra_link_args=list(LINK_FLAGS),
    )


setup(
    ext_modules=[
        extension(name, flags) for name, flags in (INSTRUCTION_SETS | {"cpu": []}).items()
    ],
    cmdclass={"build_ext": BuildKernels},
)
