"""Compares a backend with the evaluator on a random module."""

import dataclasses
import zlib

import numpy as np

from tests.fuzz.cases import Outcome
from tests.fuzz.disturbance import Memo, inexact_product_error
from tests.fuzz.hlo_programs import random_module
from tests.fuzz.hlo_reference import DisturbedFrame
from tests.fuzz.judge import judge
from tests.fuzz.settings import Settings
from tf2hlo import xla
from tf2hlo.xla.codegen.contraction import DotOrConvolution
from tf2hlo.xla.ir.cloning import map_instructions
from tf2hlo.xla.ir.instructions.contractions import operand_precision


def _outcome_of(function):
    try:
        return list(function())
    except xla.ExecutionError as error:
        if error.code == xla.ErrorCode.INTERNAL:
            raise
        return error.code.name


def judge_module(got, module, arrays, want=None, backend="cpu"):
    """`got` and `want` are a backend's and the evaluator's outcomes."""
    memo = Memo()

    def product_error(x):
        return inexact_product_error(operand_precision(x, module.precision), backend)

    def rerun(disturb):
        frame = DisturbedFrame(disturb, memo, product_error)
        for parameter, array in zip(module.entry.parameters, arrays, strict=True):
            frame.bind(parameter.shape, array)
        return _outcome_of(lambda: frame.call(module.entry, *arrays))

    return judge(got, _evaluated(module, arrays) if want is None else want, rerun)


def _evaluated(module, arrays):
    return _outcome_of(lambda: xla.compile(module, "interpreter")(*arrays))


def _module_of(case):
    """Some of its products allow TF32, and the judge holds the others to float32."""
    (module, arrays), stream = random_module(case), case.stream("marks")

    def marked(x):
        if isinstance(x, DotOrConvolution) and stream.random() < 0.6:
            return x.rebuilt(x.operands, (), allows_tf32=True)
        return x

    entry, precision = map_instructions(module.entry, marked), Settings.of(case).precision
    return dataclasses.replace(module, entry=entry, precision=precision), arrays


def describe(case):
    module, arrays = _module_of(case)
    lines = [str(Settings.of(case)), module.to_text()]
    used = {operand for x in module.entry.instructions for operand in x.operands}
    with np.printoptions(threshold=24, linewidth=1000):
        for number, (x, array) in enumerate(zip(module.entry.parameters, arrays, strict=True)):
            lines += [f"argument {number}: {list(array.shape)} {array.ravel()}"] * (x in used)
    return "\n".join(lines)


def _checksums(arrays):
    return [zlib.crc32(array.reshape(-1).view(np.uint8)) for array in arrays]


def run(case, on_trial, prepare=lambda module: module):
    """Calls `on_trial` once the reference has its answer. The backend gets `prepare(module)`."""
    (module, arrays), settings = _module_of(case), Settings.of(case)
    want, before = _evaluated(module, arrays), _checksums(arrays)
    on_trial()
    with settings.applied():
        got = _outcome_of(lambda: xla.compile(prepare(module), case.backend)(*arrays))
    if before != _checksums(arrays):
        return Outcome("mismatch", "an argument has changed")
    module.precision = settings.effective_precision
    return judge_module(got, module, arrays, want, case.backend)
