"""`--emit so`, against the interpreter."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.aot.libraries import AWKWARD_NAME, Library, named_module, pointers
from tests.cpu.oracle import assert_same, random_array
from tests.cpu.test_segments import pushing
from tf2hlo import xla
from tf2hlo.aot import c_library
from tf2hlo.aot.interface import ConversionError, State
from tf2hlo.aot.linking import RUNTIME, SOURCES, runtime_sources
from tf2hlo.xla.cpu.machine.target import TARGETS, supported_targets
from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.cpu.runtime.scripts import write_objects
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.lib import random

LEVELS = {target.name: target for target in TARGETS}
EXAMPLE = Path(__file__).parents[2] / "examples" / "call_from_c.c"
RNG = np.random.default_rng(0)
WEIGHTS = random_array(RNG, (96, 80))


def dense(b, x):
    return [b.tanh(b.dot_general(x, b.constant(WEIGHTS / 10), ([1], [0]), ([], [])))]


def interpreted(library, *arrays):
    return xla.compile(library.named.module, "interpreter")(*arrays)


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def symbols_of(path):
    lines = output_of("nm", "-D", "--defined-only", path).splitlines()
    return {line.split()[-1] for line in lines}


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    return Library(named_module(dense, "f32[200,96]"), tmp_path_factory.mktemp("static"))


@pytest.fixture(scope="module")
def sized(tmp_path_factory):
    def body(b, x, keep):
        (y,) = dense(b, x)
        return [y, y, keep, b.constant(np.arange(3)), *b.untuple(b.nonzero(keep))]

    named = named_module(body, "f32[?,96]", "pred[<=5]")
    return Library(named, tmp_path_factory.mktemp("sized"), "pool")


@pytest.mark.slow
def test_a_loop_as_machine_code_and_a_factorisation(tmp_path):
    def body(b, x, y, a):
        return [*pushing(b, x, y), b.emit(hlo.Cholesky, b.dot_general(a, a, ([1], [1])), True)]

    library = Library(named_module(body, "f32[7]", "f32[7]", "f32[40,90]"), tmp_path)
    arrays = [random_array(RNG, shape) for shape in ((7,), (7,), (40, 90))]
    assert_same(library.run_sized(*arrays), interpreted(library, *arrays))


def test_many_threads_call_two_libraries_at_once(static, sized):
    batches = [random_array(RNG, (200, 96)) for _ in range(8)]
    static["set_threads"](3)
    with ThreadPoolExecutor(4) as pool:
        first = [pool.submit(static.run, x) for x in batches * 5]
        second = [pool.submit(sized.run_sized, x, np.ones(2, bool)) for x in batches * 5]
    expected = [interpreted(static, x) for x in batches]
    for a, b, want in zip(first, second, expected * 5, strict=True):
        assert_same(a.result(), want)
        assert_same(b.result()[:1], want)


@pytest.mark.parametrize(("rows", "flags"), [(0, []), (1, [0, 1, 1]), (37, [1, 0, 0, 0, 1])])
def test_run_time_sizes(sized, rows, flags):
    arrays = random_array(RNG, (rows, 96)), np.array(flags, bool)
    assert_same(sized.run_sized(*arrays), interpreted(sized, *arrays))


def test_bad_arguments_are_errors(static, sized):
    x, flags = np.zeros((2, 96), "f4"), np.ones(2, bool)
    for call, message in [
        (lambda: sized.run_sized(x[:, :5].copy(), flags), "has size 5 on axis 1, and must have 96"),
        (lambda: sized.run_sized(x, np.ones(6, bool)), "6 exceeds its bound of 5"),
        (lambda: static.run(None), "is NULL"),
        (lambda: static.check(static["run"](pointers([x]), None)), "output 'y0' is NULL"),
        (
            lambda: sized.check(
                sized["run_sized"](pointers([x, flags]), None, pointers([None] * 9), None)
            ),
            "needs a size for axis 0",
        ),
    ]:
        with pytest.raises(xla.ExecutionError, match=message) as caught:
            call()
        assert caught.value.code == xla.ErrorCode.INVALID_ARGUMENT


def test_only_its_own_names_are_exported(static, sized):
    common = {"run_sized", "release", "error", "set_threads"}
    assert symbols_of(static.path) == {f"net_{name}" for name in {"run", *common}}
    assert symbols_of(sized.path) == {f"pool_{name}" for name in common}


def test_the_header_is_strict_c_and_names_stay_in_comments(sized):
    strict = "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-std=c99"
    output_of("cc", *strict, "-x", "c", sized.header)
    assert r'// f32[?,96] "a \"b\" */ \u00fc\n#error x \\"' in sized.header.read_text()


def test_states_last_from_call_to_call_and_inputs_stay_as_they_were(tmp_path):
    states = [State("total", np.float32([1, 2])), State("key", np.zeros(2, "u8"), entropy=True)]

    def body(b, x, total, key):
        return [x * total, key, total + x, key]

    named = named_module(body, "f32[2]", states=states)
    named.module.aliases = {0: 0}
    library, x = Library(named, tmp_path), np.float32([10, 20])
    (first, key), (second, same_key) = library.run(x), library.run(x)
    library["reset"]()
    third, new_key = library.run(x)
    assert [a.tolist() for a in (first, second, third)] == [[10, 40], [110, 440], [10, 40]]
    assert key.tolist() == same_key.tolist() != new_key.tolist()
    assert x.tolist() == [10, 20]


def test_what_cannot_be_built_is_named(tmp_path, monkeypatch):
    growing = named_module(lambda b, v: [b.concatenate([v, v], 0)], states=[State("v", np.ones(1))])
    with pytest.raises(ConversionError, match="'v' may change its shape"):
        Library(growing, tmp_path)
    with pytest.raises(ConversionError, match="cannot name a library"):
        Library(growing, tmp_path, "a;b")
    monkeypatch.setenv("CC", "no-such-compiler -O1")
    with pytest.raises(ConversionError, match="needs the C compiler no-such-compiler"):
        Library(growing, tmp_path)


def run_example(library, x, *launcher, compiler="cc"):
    folder = library.path.parent
    shutil.copy(library.path, folder / "libnet.so")
    shutil.copy(library.header, folder / "libnet.h")
    x.tofile(folder / "x")
    flags = "-Wall", "-Werror", "-I.", "-L.", "-lnet", "-Wl,-rpath,$ORIGIN"
    output_of(compiler, EXAMPLE, *flags, cwd=folder)
    output_of(*launcher, "./a.out", "x", "y", cwd=folder)
    return np.fromfile(folder / "y", "f4").reshape(len(x), -1)


def test_the_example_needs_only_the_c_library(static):
    x = random_array(RNG, (200, 96))
    assert_same([run_example(static, x)], interpreted(static, x))
    needed = re.findall(r"^\s*(lib\w+)", output_of("ldd", static.path.with_name("a.out")), re.M)
    assert set(needed) <= {"libnet", "libc", "libm", "libdl", "libpthread"}


@pytest.mark.skipif("sse4" not in supported_targets(), reason="needs x86-64")
def test_a_level_that_the_cpu_lacks_is_refused(tmp_path):
    lacking = [name for name in ("amx", "avx512", "avx2") if name not in supported_targets()]
    if not lacking:
        pytest.skip("this CPU has every level")
    library = Library(named_module(dense, "f32[9,96]"), tmp_path, target=LEVELS[lacking[-1]])
    with pytest.raises(xla.ExecutionError, match=f"level {lacking[-1]}, and this machine lacks a"):
        library.run(np.zeros((9, 96), "f4"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "compiler", "launcher"),
    [
        ("sse4", "cc", "qemu-x86_64 -cpu Nehalem"),
        ("neon", "aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu"),
    ],
)
def test_a_library_for_another_cpu_runs_there(level, compiler, launcher, tmp_path):
    if not (shutil.which(compiler) and shutil.which(launcher.split()[0])):
        pytest.skip(f"needs {compiler} and {launcher}")

    def noisy(b, x):
        stream = random.Stream(*(b.scalar(word, "u8") for word in (7, 8, 9)))
        return dense(b, x + random.normal(stream, x.dims, x.dtype))

    library = Library(named_module(noisy, "f32[50,96]"), tmp_path, target=LEVELS[level])
    x = random_array(RNG, (50, 96))
    got = run_example(library, x, *launcher.split(), compiler=compiler)
    assert_same([got], interpreted(library, x))


def test_every_feature_can_be_asked_of_the_cpu():
    source = (SOURCES / "cpu.c").read_text()
    assert not [f for target in TARGETS for f in target.features if f'"{f}"' not in source]


def test_every_routine_is_found_in_the_files_that_are_linked_for_it(tmp_path):
    texts = {path: output_of("cc", "-E", path) for path in RUNTIME.glob("*.c")}
    texts |= {RUNTIME / f"{x.stem}.py": output_of("nm", x) for x in write_objects(tmp_path)}
    routines = {name for name in symbols_of(native.library._name) if name.startswith("tf2hlo_")}
    assert len(routines) > 20
    for name in routines - {"tf2hlo_rehearse"}:  # A library never has guard pages.
        sources = runtime_sources(SimpleNamespace(kernels=[name], generated=[]))
        assert any(re.search(rf"\b{name}\b", texts[path]) for path in sources), name


def test_the_header_names_each_index(tmp_path):
    names = ["tokens:0", "count", "a/b", "A_B", "名前", AWKWARD_NAME, "a_b_index2"]
    named = named_module(lambda b, *x: x[:1], *["f32[]"] * len(names))
    named.input_names, named.output_names = names, ["tokens"]
    (tmp_path / "net.h").write_text(c_library._header(named, "net", "avx2"))
    macros = "TOKENS_INDEX COUNT_INDEX A_B_INDEX2 A_B_INDEX3 INDEX4 A_B_ERROR_X_INDEX"
    macros = [f"NET_INPUT_{x}" for x in [*macros.split(), "A_B_INDEX2_INDEX", "COUNT"]]
    source = f'#include "net.h"\n{" ".join(macros)} NET_OUTPUT_TOKENS_INDEX'
    expanded = output_of("cc", "-E", "-P", "-Werror", "-", input=source, cwd=tmp_path)
    assert expanded.splitlines()[-1] == "0 1 2 3 4 5 6 7 0"
