"""Runs the tests of the C libraries on builds with AddressSanitizer or ThreadSanitizer.

    python -m tests.sanitizers address|thread [PYTEST ARGUMENTS]

This module is also the pytest plugin that puts those builds in the place of the installed ones.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

ROOT = Path(__file__).parent.parent
RUNTIME = ROOT / "tf2hlo/xla/cpu/runtime"
LIBRARIES = {"tf2hlo.xla.cpu._runtime": RUNTIME, "tf2hlo.jit._op": ROOT / "tf2hlo/jit/op"}
SCRIPTS = "tf2hlo.xla.cpu.runtime.scripts"
_RUNTIME_TESTS = [
    "tests/cpu/test_runtime.py",
    "tests/cpu/test_threads.py",
    "tests/xla/test_routines.py",
]
SANITIZERS = {
    "address": types.SimpleNamespace(
        checks="address,undefined",
        library="libasan.so",
        tests=[
            *_RUNTIME_TESTS,
            *(f"tests/cpu/test_{name}.py" for name in ("guards", "passes", "random_programs")),
            "tests/cpu/test_segments.py",
            *(f"tests/jit/test_{name}.py" for name in ("calls", "graphs", "random", "variables")),
            "tests/jit/test_direct_calls.py",
        ],
    ),
    # It cannot see TensorFlow's locks, so it would report whatever they guard in the op.
    "thread": types.SimpleNamespace(checks="thread", library="libtsan.so", tests=_RUNTIME_TESTS),
}
OPTIONS = {
    # Python and TensorFlow leak at exit, and some tests ask for more memory than there is.
    "ASAN_OPTIONS": "detect_leaks=0 allocator_may_return_null=1 malloc_context_size=5",
    "TSAN_OPTIONS": "halt_on_error=1 allocator_may_return_null=1 die_after_fork=0",
    "OPENBLAS_NUM_THREADS": "1",
}


def pytest_load_initial_conftests():
    for path in Path(os.environ["SANITIZED_LIBRARIES"]).glob("*.so"):
        module = sys.modules[path.stem] = types.ModuleType(path.stem)
        module.__spec__ = importlib.util.spec_from_file_location(path.stem, path)
    del os.environ["LD_PRELOAD"]  # Child processes load the installed libraries.


def _path_of(library):
    return subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()


def main(name, *arguments):
    sanitizer = SANITIZERS[name]
    flags = f"-fsanitize={sanitizer.checks}", "-fno-sanitize-recover=all", "-O1", "-g1"
    with tempfile.TemporaryDirectory() as folder:
        # The sanitizers see only what the scripts do through the C library and the runtime's C.
        subprocess.run([sys.executable, "-m", SCRIPTS, folder], cwd=ROOT, check=True)
        for module, sources in LIBRARIES.items():
            build = ["gcc", "-std=gnu11", "-shared", "-fPIC", "-fvisibility=hidden", *flags]
            files = [f"-I{RUNTIME}", *sources.glob("*.c"), "-o", Path(folder, f"{module}.so")]
            files += Path(folder).glob("*.o") if sources == RUNTIME else []
            subprocess.run([*build, *files, "-lm"], check=True)
        # The sanitizer has to find C++'s exception functions as it starts.
        preloaded = " ".join(map(_path_of, [sanitizer.library, "libstdc++.so"]))
        settings = {**OPTIONS, "SANITIZED_LIBRARIES": folder, "LD_PRELOAD": preloaded}
        # Older sanitizers need addresses that a newer kernel's randomisation may take.
        command = ["setarch", "-R", "env", *map("=".join, settings.items()), sys.executable]
        command += ["-m", "pytest", "-p", __spec__.name, "--capture=sys"]
        return subprocess.run([*command, *(arguments or sanitizer.tests)], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
