"""Runs a traced function on TF's kernels, one node at a time, with each rounding disturbed."""

import collections
import functools
import graphlib

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_registry

from tests.fuzz import disturbance
from tests.fuzz.disturbance import Bounds, is_inexact, magnitudes, widened

# The positions of the operands that each op is linear in. None stands for all.
_PRODUCTS = {
    **dict.fromkeys(["MatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"]),
    **dict.fromkeys(["Conv2D", "DepthwiseConv2dNative"]),
    **dict.fromkeys(["Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"], (1, 2)),
    **dict.fromkeys(["Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropFilter"], (0, 2)),
}
_AVERAGES = {
    **dict.fromkeys(["Mean", "AvgPool", "ResizeBilinear", "ResizeBilinearGrad"], (0,)),
    "AvgPoolGrad": (1,),
}
_SUMS = {
    **dict.fromkeys(["Sum", "Cumsum", "BiasAddGrad", "SegmentSum", "UnsortedSegmentSum"], (0,)),
    **dict.fromkeys(["MirrorPadGrad", "ResizeNearestNeighborGrad"], (0,)),
    **dict.fromkeys(["TensorScatterAdd", "TensorScatterSub"], (0, 2)),
    **{"AddN": None, "ScatterNd": (1,), "MaxPoolGrad": (2,)},
    **_PRODUCTS,
    **_AVERAGES,
}
_SPATIAL_AXES = {"Conv2D": (1, 2), "Conv2DBackpropInput": (1, 2), "Conv2DBackpropFilter": (0, 1)}
_FUNCTIONS = """Exp Expm1 Log Log1p Sqrt Rsqrt Reciprocal Sin Cos Atan Tanh Sigmoid Erf Softplus
    Softsign Elu Selu LeakyRelu Asinh Cosh Atan2 Pow DivNoNan Xdivy Xlogy SquaredDifference
    SqrtGrad RsqrtGrad ReciprocalGrad TanhGrad SigmoidGrad SoftplusGrad SoftsignGrad EluGrad
    SeluGrad LeakyReluGrad ComplexAbs RandomStandardNormal"""
_ROUNDED = set(_FUNCTIONS.split())
_FREE_ZEROS = {"Xdivy", "Xlogy"}  # TF's vector code keeps the sign of -0, and its scalar code not.
_ROUNDED_IF_COMPLEX = {"Mul", "RealDiv", "Square", "Sign"}
# These hold a sum of exponentials. Each gives what cancels in a result, beside the result itself.
_NORMALISED = {
    "Softmax": [lambda y: 0],
    "LogSoftmax": [lambda y: 1],
    "SparseSoftmaxCrossEntropyWithLogits": [lambda loss: 1, lambda gradient: gradient < 1e-30],
}
# Each gives the size of what cancels in a result, for arguments up to about 10.
_SPECIAL = {
    **dict.fromkeys(["BesselK0", "BesselK0e", "BesselK1", "BesselK1e", "Dawsn", "Spence"], 0),
    **dict.fromkeys(["BesselY0", "BesselY1", "Expint", "FresnelCos", "FresnelSin"], 1),
}
# Their errors are shares of the largest element. TF's CTC rounds to float32 whatever its type.
_ALGORITHMS = {
    **dict.fromkeys(["MatrixSolveLs", "BandedTriangularSolve", "Eig"]),
    **dict.fromkeys(["Cholesky", "MatrixSolve", "MatrixTriangularSolve"]),
    "CTCLoss": np.dtype(np.float32),
}
_STATELESS = {
    "RandomUniform": tf.raw_ops.StatelessRandomUniformV2,
    "RandomStandardNormal": tf.raw_ops.StatelessRandomNormalV2,
}
_BLOCKS_PER_DRAW = 256


def used_nodes(function):
    """What each node that a FunctionDef needs takes its inputs from, by name."""
    nodes, used = {node.name: node for node in function.node_def}, {}
    pending = [*function.ret.values(), *function.control_ret.values()]
    while pending:
        if (name := _producer(pending.pop())) in nodes and name not in used:
            used[name] = [x for x in map(_producer, nodes[name].input) if x in nodes]
            pending += nodes[name].input
    return used


def _producer(edge):
    return edge.lstrip("^").split(":")[0]


def _attribute(value):
    kind = value.WhichOneof("value")
    if kind == "list":
        fields = value.list.ListFields()
        return [_plain(field.name, x) for field, values in fields for x in values]
    return _plain(kind, getattr(value, kind))


def _plain(kind, value):
    if kind == "shape":
        return execute.make_shape(tf.TensorShape(value), "shape")
    return value.name if kind == "func" else value


def _whole_bounds(own, op):
    terms = np.full(own.shape, 2 * magnitudes(own).max(initial=op == "CTCLoss"))
    return disturbance.sum_bounds(own, widened(own), terms, accumulator=_ALGORITHMS[op])


class _Node:
    def __init__(self, node):
        self.name, self.op, self.op_def = node.name, node.op, op_def_registry.get(node.op)
        self.inputs = [edge for edge in node.input if not edge.startswith("^")]
        self.attrs = {k: _attribute(v) for k, v in node.attr.items() if not k.startswith("_")}
        self.outputs = [
            f"{node.name}:{output.name}:{i}"
            for output in self.op_def.output_arg
            for i in range(self._length(output))
        ]

    def _length(self, output):
        if output.type_list_attr:
            return len(self.attrs[output.type_list_attr])
        return self.attrs[output.number_attr] if output.number_attr else 1

    def run(self, inputs, op=None, **attrs):
        if self.op == "Const":
            return [tf.constant(tf.make_ndarray(self.attrs["value"]), self.attrs["dtype"])]
        flat = tuple(x for pair in (self.attrs | attrs).items() for x in pair)
        name = (op or self.op).encode()
        return execute.execute(name, len(self.outputs), inputs, flat, context.context()) or []

    def run_wide(self, inputs, replaced=None, op=None):
        """In float64, with the arrays that are `replaced` by position."""
        arrays = dict(enumerate(x.numpy() for x in inputs)) | (replaced or {})
        arrays = [np.asarray(x) for x in arrays.values()]
        arrays = [widened(x) if is_inexact(x.dtype) else x for x in arrays]
        dtype = tf.as_dtype(next(x.dtype for x in arrays if is_inexact(x.dtype)))
        if self.op == "ResizeBilinearGrad":  # It takes nothing wider.
            arrays[0] = arrays[0].astype(np.float32)
        types = {k: dtype.as_datatype_enum for k in ("T", "Ta", "Tb") if k in self.attrs}
        if "Tout" in self.attrs:
            types["Tout"] = (
                dtype.real_dtype if self.op == "ComplexAbs" else dtype
            ).as_datatype_enum
        results = self.run([*map(tf.constant, arrays)], op, **types)
        return [np.array(widened(np.asarray(y.numpy()))) for y in results]


class Replay:
    def __init__(self, function, product_error):
        self._main, self._captures = function.function_def, function.captured_inputs
        library = [self._main, *function.graph.as_graph_def().library.function]
        self._library = {f.signature.name: f for f in library}
        self._product_error, self._orders, self._memo = product_error, {}, disturbance.Memo()

    def disturbed(self, disturb):
        """A function like the traced one, whose random streams start afresh."""
        self._disturb, self._drawn = disturb, collections.Counter()
        name = self._main.signature.name
        return lambda *arguments: self._call(name, [*arguments, *self._captures])

    def _call(self, name, arguments, callers=()):
        function = self._library[name]
        if name not in self._orders:
            nodes = {node.name: node for node in function.node_def}
            order = graphlib.TopologicalSorter(used_nodes(function)).static_order()
            self._orders[name] = [_Node(nodes[x]) for x in order]
        values = dict(zip([x.name for x in function.signature.input_arg], arguments, strict=True))
        for node in self._orders[name]:
            outputs = self._run(node, [values[edge] for edge in node.inputs], (*callers, node))
            values.update(zip(node.outputs, outputs, strict=True))
        return [values[function.ret[x.name]] for x in function.signature.output_arg]

    def _run(self, node, inputs, path):
        attrs, call = node.attrs, functools.partial(self._call, callers=path)
        match node.op.removeprefix("Stateless").removeprefix("Stateful"):
            case "PartitionedCall":
                return call(attrs["f"], inputs)
            case "If":
                return call(attrs["then_branch" if inputs[0] else "else_branch"], inputs[1:])
            case "Case":
                index, branches = int(inputs[0]), attrs["branches"]
                return call(branches[index if 0 <= index < len(branches) else -1], inputs[1:])
            case "While":
                while call(attrs["cond"], inputs)[0]:
                    inputs = call(attrs["body"], inputs)
                return inputs
        if node.op in _STATELESS and attrs.get("seed"):
            outputs = self._draw(node, path, *inputs)
        elif node.op == "ResourceScatterAdd" and inputs[2].dtype.is_floating:
            outputs = self._add_rows(*inputs)
        elif node.op_def.is_stateful:
            outputs = node.run(inputs)
        else:
            outputs = self._memo(node, inputs, lambda: self._values_or_bounds(node, inputs))
        return [tf.constant(self._disturb(y)) if isinstance(y, Bounds) else y for y in outputs]

    def _add_rows(self, resource, indices, updates):
        """Rows that meet are a sum, whose order is free as in TensorScatterAdd."""
        node = tf.compat.v1.NodeDef(op="TensorScatterAdd")
        node.attr["T"].type = updates.dtype.as_datatype_enum
        node.attr["Tindices"].type = indices.dtype.as_datatype_enum
        old = tf.raw_ops.ReadVariableOp(resource=resource, dtype=updates.dtype)
        (new,) = self._values_or_bounds(_Node(node), [old, indices[..., None], updates])
        value = tf.constant(self._disturb(new)) if isinstance(new, Bounds) else new
        tf.raw_ops.AssignVariableOp(resource=resource, value=value)
        return []

    def _draw(self, node, path, shape):
        """TF inlines calls, so each `path` has a stream. Eager kernels would never restart it."""
        key = np.uint64([node.attrs["seed"]])
        counter = np.uint64([self._drawn[path], node.attrs["seed2"]])
        y = _STATELESS[node.op](
            shape=shape, key=key, counter=counter, alg=1, dtype=node.attrs["dtype"]
        )
        self._drawn[path] += _BLOCKS_PER_DRAW * y.shape.num_elements()
        own = np.asarray(y.numpy())
        return [disturbance.function_bounds(own, widened(own)) if node.op in _ROUNDED else y]

    def _values_or_bounds(self, node, inputs):
        if node.op == "ParallelConcat":  # TF rewrites it before it runs a graph.
            return [tf.concat(inputs, 0)]
        outputs = node.run(inputs)
        first = outputs[0] if outputs else tf.constant(0)
        if not (first.dtype.is_floating or first.dtype.is_complex) or 0 in first.shape:
            return outputs
        if node.op in _SUMS and any(x.dtype.is_floating or x.dtype.is_complex for x in inputs):
            return [self._sum_bounds(node, inputs, np.asarray(first.numpy()))]
        if node.op in _NORMALISED:
            parts = zip(outputs, node.run_wide(inputs), _NORMALISED[node.op], strict=True)
            return [
                disturbance.sum_bounds(
                    np.asarray(y.numpy()), exact, magnitudes(exact) + rest(exact)
                )
                for y, exact, rest in parts
            ]
        if node.op in _SPECIAL:
            (exact,) = node.run_wide(inputs)
            terms = 4 * (magnitudes(exact) + _SPECIAL[node.op])
            return [disturbance.function_bounds(np.asarray(first.numpy()), exact, terms)]
        if node.op in _ALGORITHMS:
            return [_whole_bounds(np.asarray(y.numpy()), node.op) for y in outputs]
        if node.op in _ROUNDED or (first.dtype.is_complex and node.op in _ROUNDED_IF_COMPLEX):
            bounds = disturbance.function_bounds(np.asarray(first.numpy()), *node.run_wide(inputs))
            return [bounds._replace(has_free_zeros=True) if node.op in _FREE_ZEROS else bounds]
        return outputs

    def _sum_bounds(self, node, inputs, own):
        places = _SUMS[node.op] or range(len(inputs))
        terms = [np.asarray(inputs[place].numpy()) for place in places]
        op = None
        if node.op == "TensorScatterSub":
            op, terms[1] = "TensorScatterAdd", np.asarray(-terms[1])

        def add_up(*arrays):
            return node.run_wide(inputs, dict(zip(places, arrays, strict=True)), op)[0]

        if node.op in _PRODUCTS and self._product_error and own.dtype == np.float32:
            axes = _SPATIAL_AXES.get(node.op, ())
            return disturbance.high_precision_bounds(own, add_up, terms, self._product_error, axes)
        return disturbance.linear_bounds(own, add_up, terms, has_fractions=node.op in _AVERAGES)
