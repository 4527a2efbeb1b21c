"""A file of HLO as a concrete function of one node, which `jit_compile` inlines."""

from typing import Any

import tensorflow as tf

from tf2hlo import xla
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.hook import install_hook
from tf2hlo.jit.runtime.library import OP_NAME
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.runtime.streams import RandomStates
from tf2hlo.model import ModelError, Port
from tf2hlo.model.files import PathLike
from tf2hlo.model.selection import tf_spec
from tf2hlo.tf_internals.graphs import add_op
from tf2hlo.xla import exchange
from tf2hlo.xla.executable import nest
from tf2hlo.xla.ir.deferred import DeferredModule


def read_function(path: PathLike) -> tuple[Any, list[Port], list[Port]]:
    """The function, its inputs and its outputs. Tuples are taken apart, depth first."""
    try:
        module = _flattened(exchange.read_hlo(path).module)
    except xla.HloError as error:
        raise ModelError(str(error)) from None
    inputs = [_port(f"arg{i}", x.shape) for i, x in enumerate(module.entry.parameters)]
    outputs = [_port(f"result{i}", x) for i, x in enumerate(module.entry.root.shape.leaves())]
    install_hook()
    program = Program(DeferredModule.of(module), RandomStates(), "auto", CacheInfo())

    def loaded(*arguments: Any) -> list[Any]:
        types = [tf_spec(port).dtype for port in outputs]
        op = add_op(OP_NAME, inputs=list(arguments), Tout=types, key=program.key, program=b"")
        for tensor, port in zip(op.outputs, outputs, strict=True):
            tensor.set_shape(port.shape)
        return list(op.outputs)

    function = tf.compat.v1.wrap_function(loaded, list(map(tf_spec, inputs)), "loaded")
    function.graph.loaded_program = program  # The node has only its key.
    return function, inputs, outputs


def _flattened(module: xla.HloModule) -> xla.HloModule:
    b, shapes = xla.XlaBuilder(module.name), [x.shape for x in module.entry.parameters]
    leaves = xla.Shape.tuple_of(shapes).leaves()
    parameters = iter([b.parameter(i, shape) for i, shape in enumerate(leaves)])

    def packed(value: Any) -> xla.XlaOp:
        return b.tuple(list(map(packed, value))) if isinstance(value, tuple) else value

    def unpacked(x: xla.XlaOp) -> list[xla.XlaOp]:
        return [y for part in b.untuple(x) for y in unpacked(part)] if x.shape.is_tuple else [x]

    result = b.call(module.entry, [packed(nest(shape, parameters)) for shape in shapes])
    return xla.HloModule(module.name, b.build(b.tuple(unpacked(result))))


def _port(name: str, shape: xla.Shape) -> Port:
    try:
        tf.as_dtype(shape.dtype)
    except TypeError:
        raise ModelError(f"{name} is {shape}, which TensorFlow lacks; use xla.compile") from None
    sizes = tuple(size if isinstance(size, int) else None for size in shape.dims)
    return Port(name, name, shape.dtype, sizes, shape)
