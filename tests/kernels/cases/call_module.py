"""`XlaCallModule`, against XLA. tests/from_jax has the modules that JAX writes."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

from tests.kernels import harness
from tests.kernels.array_inputs import wave

case = functools.partial(harness.case, "XlaCallModule", oracle="xla")
fails = functools.partial(case, raises=True, dynamic=False)
V, M, S32, TOKEN = "tensor<?xf32>", "tensor<2x3xf32>", "tensor<i32>", "!stablehlo.token"


def module(arguments, results, body, count=1, symbolic=True, **options):
    """A function of tensors that calls this main, which has `count` arrays as results."""
    text = f"""module attributes {{jax.uses_shape_polymorphism = {str(symbolic).lower()}}} {{
      func.func public @main({arguments}) -> ({results}) {{ {body} : {results} }}
    }}"""
    options = {"version": 10, "platforms": ["CPU"]} | options

    def call(*x):
        portable = stablehlo.serialize_portable_artifact_str(text, stablehlo.get_minimum_version())
        functions = [f.get_concrete_function(*SPECS) for f in options.get("function_list", ())]
        types = {"Tout": [tf.float32] * count, "Sout": [None] * count}
        return xla.call_module(x, module=portable, **types | options | {"function_list": functions})

    return call


SPECS = [tf.TensorSpec([None])]
sine = functools.partial(module, f"%x: {V}", V, f"%r = stablehlo.sine %x : {V} return %r")
by_platform = functools.partial(
    module,
    f"%platform: {S32}, %x: {V}, %token: {TOKEN}",
    f"{TOKEN}, {V}",
    f"""%r = "stablehlo.case"(%platform) ({{
        %a = stablehlo.custom_call @only_on_a_tpu(%x) : ({V}) -> {V}
        stablehlo.return %a : {V} }}, {{
        %a = stablehlo.negate %x : {V}
        stablehlo.return %a : {V} }}) : ({S32}) -> {V}
    return %token, %r""",
)
at_least_four = functools.partial(
    module,
    f"%x: {V}",
    V,
    f"""%n = stablehlo.get_dimension_size %x, dim = 0 : ({V}) -> {S32}
    %four = stablehlo.constant dense<4> : {S32}
    %ok = stablehlo.compare GE, %n, %four : ({S32}, {S32}) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%ok, %n) {{error_message = "only {{0}}",
        has_side_effect = true}} : (tensor<i1>, {S32}) -> ()
    return %x""",
)
calling_back = functools.partial(
    module,
    f"%x: {V}",
    V,
    f"""%n = stablehlo.get_dimension_size %x, dim = 0 : ({V}) -> {S32}
    %s = stablehlo.reshape %n : ({S32}) -> tensor<1xi32>
    %r = stablehlo.custom_call @tf.call_tf_function(%x, %s) {{
        tf.backend_config = {{called_index = 1}},
        indices_of_shape_operands = dense<[1]> : tensor<1xi64>}} : ({V}, tensor<1xi32>) -> {V}
    return %r""",
)
# JAX writes none of these ops, or not with these attributes.
RARE = f"""
    %zero = stablehlo.constant dense<0.5> : tensor<f32>
    %t = stablehlo.tuple %x, %zero : tuple<{M}, tensor<f32>>
    %y = stablehlo.get_tuple_element %t[0] : (tuple<{M}, tensor<f32>>) -> {M}
    %v = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
    %wide = stablehlo.broadcast %v, sizes = [2] : (tensor<3xf32>) -> {M}
    %a = "stablehlo.map"(%y, %wide) ({{ ^bb0(%p: tensor<f32>, %q: tensor<f32>):
        %s = stablehlo.subtract %p, %q : tensor<f32>
        stablehlo.return %s : tensor<f32> }}) {{dimensions = array<i64: 0, 1>}} : ({M}, {M}) -> {M}
    %n:3 = "stablehlo.batch_norm_training"(%a, %v, %v) {{epsilon = 0.1 : f32,
        feature_index = 1 : i64}} : ({M}, tensor<3xf32>, tensor<3xf32>)
        -> ({M}, tensor<3xf32>, tensor<3xf32>)
    %d = stablehlo.dot %n#0, %n#2 : ({M}, tensor<3xf32>) -> tensor<2xf32>
    %first = stablehlo.slice %d [0:1] : (tensor<2xf32>) -> tensor<1xf32>
    %one = stablehlo.reshape %first : (tensor<1xf32>) -> tensor<f32>
    %p = stablehlo.compare GT, %one, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %r = "stablehlo.if"(%p) ({{ stablehlo.return %a : {M} }}, {{ stablehlo.return %wide : {M} }})
        : (tensor<i1>) -> {M}
    return %r, %d"""

CASES = [
    *(case(sine(version=n), wave(5), id=f"version_{n}") for n in (6, 8, 10)),
    case(sine(version=4, platforms=[], symbolic=False), wave(5), id="version_4"),
    case(module(f"%x: {M}", f"{M}, tensor<2xf32>", RARE, 2), wave(2, 3), id="rare_ops"),
    case(by_platform(platforms=["TPU", "CPU"]), wave(3), id="platforms_and_tokens"),
    case(sine(platforms=["TPU"], disabled_checks=["platform"]), wave(3), id="any_platform"),
    case(at_least_four(), wave(4), id="assertion"),
    case(at_least_four(disabled_checks=["shape_assertions"]), wave(3), id="no_assertion"),
    case(
        calling_back(function_list=[tf.function(tf.sin), tf.function(tf.math.cumsum)]),
        wave(4),
        id="calls_back",
    ),
    case(at_least_four(), wave(3), raises=True, id="failed_assertion"),
    fails(calling_back(function_list=[tf.function(tf.sin)]), wave(4), id="no_such_function"),
    fails(sine(platforms=["TPU"]), wave(3), id="other_platform"),
    fails(sine(version=3), wave(3), id="old_version"),
    fails(sine(symbolic=False), wave(3), id="undeclared_symbols"),
    fails(sine(), wave(3, 2), id="wrong_rank"),
    fails(sine(), np.int32([1]), id="wrong_type"),
    fails(sine(), wave(3), wave(3), id="wrong_count"),
]
