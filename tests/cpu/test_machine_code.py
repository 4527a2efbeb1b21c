"""Functions that are compiled one by one: cached singly, in workers, and outlined."""

import io
import os
import sys
import time

import llvmlite.binding as llvm
import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo import xla
from tf2hlo.xla import stages
from tf2hlo.xla.cpu.machine import llc
from tf2hlo.xla.cpu.machine.compile_queue import CompileQueue
from tf2hlo.xla.cpu.machine.target import TARGETS, current_target
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.options import CompilerOptions

RNG = np.random.default_rng(0)
X = random_array(RNG, (30, 40))
WEIGHTS = [random_array(RNG, shape) for shape in ((40, 50), (50, 70), (70, 20))]
MACHINE = current_target().triple, current_target().features
FUNCTIONS = [f"define i32 @f{n}() {{ ret i32 {n} }}" for n in range(12)]


def layers(scale):
    def body(b, x):
        for weights in WEIGHTS:
            x = b.tanh(b.dot(x, b.constant(weights)))
        return x * scale

    return build(body, [X])


def stored_functions(programs):
    return set(programs.with_name("functions").glob("*/*"))


def test_a_small_change_compiles_one_function(disk_cache_folder):
    check(layers(2), [X])
    before = {(path, path.stat().st_ino) for path in stored_functions(disk_cache_folder)}
    assert not check(layers(3), [X]).from_disk
    after = {(path, path.stat().st_ino) for path in stored_functions(disk_cache_folder)}
    assert len(before) > 3 and before < after and len(after - before) == 1


@pytest.mark.parametrize("damage", [lambda d: d[:-9], lambda d: d[:99] + d[:98:-1], lambda d: b""])
def test_a_damaged_function_is_compiled_again(disk_cache_folder, damage):
    check(layers(2), [X])
    sound = {path: path.read_bytes() for path in stored_functions(disk_cache_folder)}
    for path, data in sound.items():
        path.write_bytes(damage(data))
    check(layers(3), [X])
    assert sum(path.read_bytes() == data for path, data in sound.items()) == len(sound) - 1


def left_to_workers(texts, until):
    """The caller compiles nothing before `until(queue)` holds."""
    queue = CompileQueue(MACHINE, cores=3, worker_bytes=0)
    try:
        for text in texts:
            queue.add(text)
        while not until(queue):
            time.sleep(0.01)
        return queue.finish()
    finally:
        queue.close()
        for process, _ in queue._workers:
            with pytest.raises(ProcessLookupError):
                os.kill(process.pid, 0)


def workers_have_ended(queue):
    return not any(thread.is_alive() for _, thread in queue._workers)


def test_workers_give_the_callers_code(monkeypatch):
    want = {text: llc.compile_ir(text, MACHINE) for text in FUNCTIONS}
    monkeypatch.setattr(llc, "compile_ir", lambda *_: pytest.fail("left to the caller"))
    assert left_to_workers(FUNCTIONS, lambda q: not q._waiting or workers_have_ended(q)) == want


def test_the_caller_meets_the_error_that_ended_a_worker():
    with pytest.raises(RuntimeError, match="parsing error"):
        left_to_workers(["nonsense", *FUNCTIONS], workers_have_ended)


@pytest.mark.parametrize("program", [None, "#!/bin/sh\nexit 1", "#!/bin/sh\necho hello"])
def test_the_caller_compiles_what_no_worker_can(program, tmp_path, monkeypatch):
    python = tmp_path / "python"
    if program:
        python.write_text(program)
        python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    assert set(left_to_workers(FUNCTIONS, workers_have_ended)) == set(FUNCTIONS)


def test_llvm_keeps_its_peephole_pass_for_other_users():
    def assembly():
        """The pass drops the test, since the shift sets the flags."""
        text = """define i32 @f(i32 %x, i32 %y) {
          %a = ashr i32 %x, 3
          %zero = icmp eq i32 %a, 0
          %b = select i1 %zero, i32 %y, i32 %a
          ret i32 %b }"""
        target = llvm.Target.from_triple(wide.triple).create_target_machine(opt=2)
        return target.emit_assembly(llvm.parse_assembly(text))

    wide = next(target for target in TARGETS if target.name == "avx512")
    llc.compile_ir(FUNCTIONS[0], (wide.triple, wide.features))
    assert "test" not in assembly()


OUTLINED = [
    *((op, t) for op in ("sine", "tan", "log", "tanh", "power", "remainder") for t in ("f4", "f8")),
    *(("exponential", t) for t in ("f2", dtypes.BF16, "c8")),
    *(("divide", "c16"), ("abs", "c8"), ("add", dtypes.BF16)),
]


@pytest.mark.parametrize(("op", "dtype"), OUTLINED, ids=str)
def test_a_called_function_gives_the_bits_of_an_inlined_one(op, dtype):
    def body(b, x, y):
        if op in ("power", "remainder", "divide", "add"):
            return b.emit(hlo.Binary, op, x, y)
        return b.emit(hlo.Unary, op, x)

    values = np.array([0, -0.0, 1e30, -7e9, 0.3, 2, -3, np.inf, 1e-40, *RNG.normal(0, 9, 28)])
    with np.errstate(all="ignore"):
        arrays = [values.astype(dtype), values[::-1].astype(dtype)]
    inlined, called = (
        xla.compile(build(body, arrays), options=CompilerOptions(inlined_functions=limits))
        for limits in ((8, 10**6), (0, 0))
    )
    assert inlined.compiled.code != called.compiled.code
    np.testing.assert_array_equal(*(f(*arrays)[0].astype("c16") for f in (called, inlined)))


def test_a_chain_of_sines_has_the_code_of_a_few():
    def sines(count):
        def body(b, x):
            for _ in range(count):
                x = b.sin(x)
            return x

        return len(check(build(body, [X]), [X]).compiled.code)

    assert sines(50) < 4 * sines(1)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "is_shown"), [(Terminal, True), (io.StringIO, False)])
def test_a_long_compilation_shows_its_stage_on_a_terminal(stream, is_shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(stages, "_QUIET_SECONDS", 1e-9)
    with stages.compilation("model"), stages.stage("lowering"):
        time.sleep(0.11)  # tqdm draws ten times a second at most.
        stages.tick()
    assert ("compiling model: lowering" in sys.stderr.getvalue()) == is_shown


def test_an_executable_says_where_compile_time_went(disk_cache_folder):
    first, second = (xla.compile(layers(2)).compile_times for _ in range(2))
    assert {"fuse", "emit-ir", "llvm"} <= set(first) - set(second)
    assert str(first).startswith("compile time: ")
