"""Graphviz and proto export. The XLA inside TensorFlow is the oracle for text and protos."""

import math
import re

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

from tests.xla.programs import PROGRAMS, floats, module_of
from tf2hlo import xla
from tf2hlo.xla.ir.errors import Source

BY_NAME = {program.name: program for program in PROGRAMS}


def named(name, bound=None):
    return module_of(BY_NAME[name].body, BY_NAME[name].arguments, bound)


def images(x, filters):
    y = tf.nn.conv2d(x, filters, [1, 2, 1, 1], [[0, 0], [1, 2], [0, 1], [0, 0]])
    with tf.GradientTape() as tape:
        tape.watch(y)
        pooled = tf.nn.max_pool2d(y, 2, 1, "SAME")
    return pooled, tape.gradient(pooled, y), tf.pad(x, [[0, 0], [1, 2], [0, 0], [3, 0]])[:, ::2]


def indexing(x, i):
    rows = tf.gather(x, i)
    added = tf.tensor_scatter_nd_add(x, i[:, None], rows)
    return added, tf.concat([tf.reverse(x, [1]), rows], 0), tf.transpose(x) @ x, tf.gather(x, i[0])


def control(x, n):
    while n > 0:
        n -= 1
        x = x * [1.5, -2.0] if tf.reduce_sum(x) > 0 else tf.exp(x)
    return x, tf.argmax(x), tf.sort(x)


XLA_PROGRAMS = [
    (images, [floats(1, 6, 5, 2), floats(3, 2, 2, 3)]),
    (indexing, [floats(4, 3), np.int64([2, 0, 2])]),
    (control, [np.float32([1, 0.25]), np.int64(3)]),
]
BOOKKEEPING = """name id operand_ids called_computation_ids metadata frontend_attributes shape
    parameter_replication precision_config is_stable result_accuracy comparison_type
    comparison_order statistics_viz sparsity_config block_scaling_config"""


def attributes_in(proto):
    """Each instruction's opcode and attributes, apart from what changes no result."""
    found = set()
    for x in (x for computation in proto.computations for x in computation.instructions):
        sizes = tuple(x.shape.dimensions)
        for field in BOOKKEEPING.split():
            x.ClearField(field)
        if x.opcode != "convolution":
            x.ClearField("feature_group_count")
            x.ClearField("batch_group_count")
        if x.HasField("literal"):
            x.literal.ClearField("shape")
        found.add((x.opcode, sizes, str(x)))
    return found


@pytest.mark.parametrize(
    ("function", "arguments"), XLA_PROGRAMS, ids=["images", "index", "control"]
)
def test_we_read_run_and_write_what_xla_does(function, arguments):
    compiled = tf.function(function, jit_compile=True)
    stage = compiled.experimental_get_compiler_ir(*map(tf.constant, arguments))
    text = stage("hlo")
    module = xla.parse_hlo(text)

    got = xla.compile(module, "interpreter")(*arguments)
    for ours, theirs in zip(got, compiled(*arguments), strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), 1e-6, strict=True)

    attribute = (
        r"\b(?!metadata|op_|source_|tf2hlo|frontend|is_stable|type)\w+=(?:\{[^{}%]*\}|[\w>-]+)"
    )
    implied = "operand_precision={default,default}"  # In our text, its absence means "highest".
    assert set(re.findall(attribute, module.to_text())) <= {implied, *re.findall(attribute, text)}

    theirs = attributes_in(hlo_pb2.HloModuleProto.FromString(stage("hlo_serialized")))
    assert not attributes_in(module.to_proto()) - theirs


def test_we_read_batch_norm():
    @tf.function(jit_compile=True)
    def function(x, scale, upstream):
        with tf.GradientTape() as tape:
            tape.watch([x, scale])
            y, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, scale, -scale)
        z, *_ = tf.compat.v1.nn.fused_batch_norm(x, scale, scale, mean, variance, is_training=False)
        return y, z, *tape.gradient(y, [x, scale], upstream)

    arguments = floats(2, 3, 3, 4), floats(4), floats(2, 3, 3, 4)
    text = function.experimental_get_compiler_ir(*map(tf.constant, arguments))("hlo")
    assert set(re.findall(r"batch-norm-(\w+)", text)) == {"training", "inference", "grad"}
    got = xla.compile(xla.parse_hlo(text), "interpreter")(*arguments)
    for ours, theirs in zip(got, function(*arguments), strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), 1e-5, 1e-5)


def test_a_stretched_axis_is_reshaped_away_for_xla():
    module = named("stretch")
    *_, reshape, broadcast = module.to_proto().computations[0].instructions
    assert (reshape.shape.dimensions, broadcast.dimensions) == ([5], [1])
    assert "f32[4,5] broadcast(%squeezed.1), dimensions={1}" in module.to_text()


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_every_edge_joins_two_drawn_nodes(program):
    dot = module_of(program.body, program.arguments, program.dynamic and math.inf).to_dot()
    ends = re.findall(r"^(n\d+) -> (n\d+)", dot, re.MULTILINE)
    assert ends
    assert {end for edge in ends for end in edge} <= set(re.findall(r"^(n\d+) \[", dot, re.M))


def test_a_fusion_is_a_cluster_fed_from_outside():
    dot = named("fusion").to_dot()
    cluster = re.search(r'subgraph cluster\d+ \{ label="fusion"(.*?)\n\}', dot, re.DOTALL)[1]
    assert re.findall(r'label="([\w ]+)', cluster) == ["abs", "add"]
    assert dot.count('label="parameter') == 1


def test_edges_show_shapes_and_tell_small_from_large():
    dot = module_of(lambda b, x, y: [x, y], [floats(2), floats(2000)]).to_dot()
    assert 'label="f32[2]" arrowhead=empty' in dot
    assert 'label="f32[2000]" penwidth' in dot


def test_names_stay_text():
    b = xla.XlaBuilder("test")
    b.source = Source("Const", 'a"]; x -> y\n\\N &lt;')
    dot = xla.HloModule('"}', b.build(b.constant(1))).to_dot()
    assert r"a\"]; x -> y \\N &amp;lt;" in dot
    assert r'label="\"}"' in dot
