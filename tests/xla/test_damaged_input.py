"""Our readers take damaged input or refuse it with their own error, and in little memory.

Set TF2HLO_TEST_SEEDS=FIRST:LAST to try more.
"""

import functools
import math
import os
import random
import tracemalloc

import numpy as np
import pytest
from tensorflow.compiler.xla.service import hlo_pb2

from tests.xla.damage import damage_proto, damaged_bytes, damaged_text
from tests.xla.programs import PROGRAMS, module_of
from tests.xla.test_text import SHORT
from tests.xla.test_text import program as with_callees
from tf2hlo import xla
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.runtime.stored import find_program, stored_form
from tf2hlo.jit.runtime.streams import RandomStates
from tf2hlo.xla import exchange
from tf2hlo.xla.ir.deferred import DeferredModule

SEEDS = range(*map(int, os.environ.get("TF2HLO_TEST_SEEDS", "0:200").split(":")))
MOST_BYTES = 20 << 20
FOREIGN = [
    "y = s32[<=4] while(d), condition=long, body=drop",
    "y = s32[<=2,2] dynamic-reshape(x, two, two)  z = s32[<=4] reshape(y)",
    "y = s32[4] map(x, x), to_apply=plus  z = s32[4] clamp(two, y, x), sharding={replicated}",
    "y = s16[4,2] bitcast-convert(x)  z = (s32[], (f32[2])) constant((1, ({-inf, nan(0x1)})))",
    "t = token[] after-all()  y = (s32[2], token[]) infeed(t)",
    "y = f32[2,1] constant({{1}, {2}})  s = f32[1] constant({1})"
    "  z = f32[2,1] batch-norm-inference(y, s, s, s, s), epsilon=0.1, feature_index=1",
]
SHAPES = ["f32[2,3]{1,0}", "(s32[<=8,?], (pred[], token[]), c64[0]{0:T(2)})", "u8[2*3+min(4,5)]"]


@functools.cache
def modules():
    bounds = (None, 40, math.inf)
    return [
        module_of(p.body, p.arguments, b) for p in PROGRAMS for b in bounds[: 1 + 2 * p.dynamic]
    ]


@functools.cache
def exported(index):
    program = PROGRAMS[index]
    try:
        return exchange.export(module_of(program.body, program.arguments, program.dynamic and 40))
    except exchange.ExportError:
        return exported(index - 1)


def several_times(rng, text, donor):
    for _ in range(rng.choice([1, 1, 2, 3])):
        text = damaged_text(rng, text, donor)
    return text


def read_text(text):
    module = xla.parse_hlo(text)
    xla.verify(module)
    xla.verify(xla.parse_hlo(module.to_text()))


def read_stored(stored):
    try:
        xla.verify(find_program(b"fuzzed", stored).module)
    except ValueError as error:  # The op reports it as an invalid argument.
        raise xla.HloError(str(error)) from None


def our_text(rng):
    text, donor = (rng.choice(modules()).to_text() for _ in range(2))
    return read_text, several_times(rng, text, donor)


def xla_text(rng):
    printed = exported(rng.randrange(len(PROGRAMS))).to_text()
    by_hand = with_callees(SHORT + rng.choice(FOREIGN))
    return read_text, several_times(rng, *rng.sample([printed, by_hand], 2))


def shape(rng):
    return xla.Shape.parse, several_times(rng, *rng.sample(SHAPES, 2))


def program_of_a_node(rng):
    module = rng.choice(modules())
    last = [x.shape for x in module.entry.parameters[-1:] if x.shape.is_static]
    states = [np.zeros(x.dims, x.dtype) for x in last if not x.is_tuple]
    program = Program(DeferredModule.of(module), RandomStates(states), "cpu", CacheInfo())
    parts = stored_form(program).decode().split("\n", 1)
    which = rng.randrange(2)
    parts[which] = several_times(rng, parts[which], parts[1])
    stored = "\n".join(parts).encode(errors="surrogatepass")
    return read_stored, stored


@functools.cache
def snapshot(index):
    program = PROGRAMS[index]
    try:
        module = module_of(program.body, program.arguments)
        return exchange.snapshot_bytes(module, program.arguments, program.expected)
    except exchange.ExportError:
        return snapshot(index - 1)


def proto(rng):
    index = rng.randrange(len(PROGRAMS))
    is_snapshot = rng.random() < 0.4
    message = (
        hlo_pb2.HloSnapshot.FromString(snapshot(index))
        if is_snapshot
        else exported(index).to_proto()
    )
    for _ in range(rng.randint(0, 2)):
        damage_proto(rng, message)
    data = str(message).encode() if rng.random() < 0.1 else message.SerializeToString()
    return exchange.decode_hlo, damaged_bytes(rng, data) if data and rng.random() < 0.4 else data


@pytest.mark.parametrize("damaged", [our_text, xla_text, shape, program_of_a_node, proto])
def test_it_is_read_or_refused(damaged):
    refused = 0
    for seed in SEEDS:
        read, data = damaged(random.Random(seed))
        tracemalloc.start()
        try:
            read(data)
        except xla.HloError:
            refused += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < MOST_BYTES, f"the seed {seed} takes {peak} bytes"
    assert 0 < refused < len(SEEDS)
