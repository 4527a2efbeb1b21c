"""`load`: a model file as a compiled function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import reject_unsupported
from tf2hlo.jit.dispatch import Dispatcher
from tf2hlo.jit.function import jit_compile
from tf2hlo.jit.loaded_hlo import read_function
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.model import Model, ModelError, Port, read_model
from tf2hlo.model.composites import Composite
from tf2hlo.model.custom_objects import CustomObjects
from tf2hlo.model.files import PathLike
from tf2hlo.model.importing import import_into_default_graph
from tf2hlo.model.nodes import by_name
from tf2hlo.model.selection import tf_spec
from tf2hlo.xla.exchange import is_hlo_file
from tf2hlo.xla.ir.computation import HloModule
from tf2hlo.xla.ir.shape import Shape
from tf2hlo.xla.profile import Profile
from tf2hlo.xla.stages import compilation, stage


def load(
    path: PathLike,
    inputs: Sequence[str] | Mapping[str, Shape | str | None] | None = None,
    outputs: Sequence[str] | None = None,
    signature: str | None = None,
    config: PathLike | None = None,
    *,
    backend: str = "auto",
    freeze: bool = True,
    fallback: bool = False,
    precision: str = "default",
    custom_objects: CustomObjects | None = None,
) -> LoadedModel:
    """Reads a GraphDef, a SavedModel, a Keras model, HLO or StableHLO, and runs no code from it.

    inputs, outputs: names of tensors, or a signature's keys. By default, the evident ones.
        `inputs` may also map names to shapes, such as "f32[?,224,224,3]".
    signature: the key of a SavedModel's signature, by default "serving_default".
    config: the path of a tfcompile `Config`, in place of `inputs` and `outputs`.
    custom_objects: the modules that define a Keras model's own layers and functions, each as a
        name, a path or a module; or a dict of those objects, as for Keras. The modules are run.
    The other options are those of `jit_compile`. With `fallback`, if the model has lookup tables,
    TF runs its restore and init ops to fill them.
    """
    decorate = jit_compile(backend=backend, freeze=freeze, fallback=fallback, precision=precision)
    with compilation(str(path)) as times, stage("reading"):
        if not is_hlo_file(path):
            model = read_model(path, _parsed(inputs), outputs, signature, config, custom_objects)
            loaded = _load_model(decorate, fallback, model)
        elif inputs or outputs or signature or config or custom_objects:
            raise ModelError(f"{path} is HLO, which runs whole, so nothing can be chosen from it")
        else:
            with tf.init_scope():
                concrete, parameters, results = read_function(path)
                loaded = LoadedModel(decorate(concrete), parameters, results, None)
    loaded._function.times_before_tracing = times
    return loaded


def _parsed(inputs: Any) -> Any:
    if not isinstance(inputs, Mapping):
        return inputs
    return {key: Shape.parse(x) if isinstance(x, str) else x for key, x in inputs.items()}


def _load_model(decorate: Callable[[Any], Dispatcher], fallback: bool, model: Model) -> LoadedModel:
    if not fallback:
        reject_unsupported(model.graph)
    with tf.init_scope(), stage("tracing"):
        function = decorate(_concrete_function(model))
    return LoadedModel(
        function, model.inputs, model.outputs, model.structure, model.has_order, model.composites
    )


def _concrete_function(model: Model) -> Any:
    """It captures the weights and the variables, so that no proto holds them."""
    pruned = model.pruned
    nodes = by_name(pruned.graph_def)
    weights = {name: tf.constant(value) for name, value in pruned.weights.items()}
    variables = {
        name: tf.Variable(
            value, trainable=False, shape=tf.TensorShape(nodes[name].attr["shape"].shape)
        )
        for name, value in pruned.variables.items()
    }
    captured = weights | model.open_tables()
    fetches = [pruned.renamed(port.tensor) for port in model.outputs]

    def loaded(*arguments: Any) -> list[Any]:
        graph = tf.compat.v1.get_default_graph()
        given = dict(zip((pruned.renamed(x.tensor) for x in model.inputs), arguments, strict=True))
        given.update((f"{name}:0", graph.capture(value)) for name, value in captured.items())
        given.update((f"{name}:0", graph.capture(x.handle)) for name, x in variables.items())
        found = import_into_default_graph(pruned.graph_def, [*fetches, *model.targets], given)
        graph.control_outputs += found[len(fetches) :]
        return found[: len(fetches)]

    function = tf.compat.v1.wrap_function(loaded, list(map(tf_spec, model.inputs)), "loaded")
    function.graph.loaded_variables = variables  # A handle does not keep its variable alive.
    return function


class LoadedModel:
    """Takes its `inputs` by name, or in order if that is the user's or the file's own."""

    autograph_info__ = None  # Tells AutoGraph not to convert this.

    def __init__(
        self,
        function: Dispatcher,
        inputs: list[Port],
        outputs: list[Port],
        structure: Any,
        has_order: bool = True,
        composites: Mapping[str, Composite] | None = None,
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._function, self._structure, self._has_order = function, structure, has_order
        self._specs, self._composites = list(map(tf_spec, inputs)), composites or {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        results = list(self._function(*self._bind(args, kwargs)) or ())
        if self._structure is None:
            return results
        return tf.nest.pack_sequence_as(self._structure, results, expand_composites=True)

    def lower(self, /, *args: Any, **kwargs: Any) -> HloModule:
        """The module for these arguments or, with none, for the shapes in the file."""
        return self._function.lower(*(self._bind(args, kwargs) if args or kwargs else ()))

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self._function.explain(*(self._bind(args, kwargs) if args or kwargs else ()))

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        return self._function.profile(*self._bind(args, kwargs))

    def cache_info(self) -> CacheInfo:
        return self._function.cache_info()

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        names = [port.name for port in self.inputs]
        if len(args) > 1 and not self._has_order:
            keywords = ", ".join(f"{name.removesuffix(':0')}=" for name in names)
            raise TypeError(
                f"the file's order of inputs is unknown or is not {names}, so pass them by keyword"
                f" ({keywords}), or choose an order with load(..., inputs=[...])"
            )
        if self._composites and any(map(_has_parts, [*args, *kwargs.values()])):
            args, kwargs = (), self._taken_apart(args, kwargs)
        if kwargs:
            short = {name.removesuffix(":0"): name for name in names if name not in kwargs}
            kwargs = {k if k in names else short.get(k, k): x for k, x in kwargs.items()}
        if len(args) > len(names) or kwargs.keys() != set(names[len(args) :]):
            by_name = f" and {list(kwargs)} by name" if kwargs else ""
            raise TypeError(f"the model takes {names}, but got {len(args)} in order{by_name}")
        values = [*args, *(kwargs[name] for name in names[len(args) :])]
        return list(map(_as_input, self.inputs, self._specs, values))

    def _taken_apart(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """All by keyword, with ragged and sparse tensors as their parts."""
        whole = {part: key for key, x in self._composites.items() for part in x.parts}
        keys = list(dict.fromkeys(whole.get(port.name, port.name) for port in self.inputs))
        if len(args) > len(keys):
            raise TypeError(f"the model takes {keys}, but got {len(args)} in order")
        found: dict[str, Any] = {}
        for key, value in [*zip(keys, args, strict=False), *kwargs.items()]:
            pairs: Iterable[tuple[Any, Any]] = [(key, value)]
            if key in self._composites and _has_parts(value):
                spec, parts = self._composites[key]
                if not spec.is_compatible_with(given := tf.type_spec_from_value(value)):
                    raise TypeError(f"the input {key!r} is a {spec}, not a {given}")
                pairs = zip(parts, tf.nest.flatten(value, expand_composites=True), strict=True)
            for name, part in pairs:
                if name in found:
                    raise TypeError(f"the input {name!r} is given twice")
                if name is not None:
                    found[name] = part
        return found


def _has_parts(value: Any) -> bool:
    return isinstance(value, tf.RaggedTensor | tf.SparseTensor | tf.experimental.ExtensionType)


def _as_input(port: Port, spec: Any, value: Any) -> Any:
    if not isinstance(value, tf.Tensor) and _has_parts(value):
        raise TypeError(f"the input {port.name!r} is dense, not a {type(value).__name__}")
    if isinstance(value, tf.TensorSpec):
        return value
    if not tf.is_tensor(value):
        # As in a session, float64 arrays and Python numbers serve as float32.
        array = np.asarray(value)
        is_integral = array.dtype.kind in "iu" and port.dtype.kind in "iu"
        if array.size and not is_integral and not np.can_cast(array.dtype, port.dtype, "same_kind"):
            raise TypeError(f"the input {port.name!r} is {port.dtype}, not {array.dtype}")
        value = array.astype(port.dtype, copy=False)
        if is_integral and value is not array and not np.array_equal(value, array):
            raise ValueError(f"the input {port.name!r} is {port.dtype}, and its data does not fit")
    tensor = tf.convert_to_tensor(value)
    if tensor.dtype != spec.dtype:
        raise TypeError(f"the input {port.name!r} is {spec.dtype.name}, not {tensor.dtype.name}")
    if tensor.shape.rank is not None:
        port.check_shape(tensor.shape.as_list())
    return tensor
