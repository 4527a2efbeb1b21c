"""One concrete function, and the choice of a specialisation for the inputs of a call."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.compiler import (
    FALLBACK_HINT,
    UNSUPPORTED,
    Argument,
    Interface,
    NeedsConstant,
    describe_need,
    reject_nodes,
    tf_error,
)
from tf2hlo.graph import Graph
from tf2hlo.graph.attributes import decode_dtype
from tf2hlo.jit import recompilation
from tf2hlo.jit.graph_cache import CachedCompiler
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.runtime.specialisation import Slot, Specialisation
from tf2hlo.jit.runtime.streams import StreamFamily
from tf2hlo.jit.split import SplitFunction, device_of_variable, is_collective
from tf2hlo.tf_internals.eager import EagerTensor
from tf2hlo.tf_internals.functions import is_stateful
from tf2hlo.tf_internals.graphs import held_specs
from tf2hlo.tf_internals.tracing import has_late_captures
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.stages import CompileTimes, compilation

_MAX_SPECIALISATIONS = 256


class NeedsRun(tf.errors.InvalidArgumentError):
    """The input at `place` is symbolic, and its "rank", "shape" or "value" must be known."""

    def __init__(self, place: int, what: str, message: str) -> None:
        super().__init__(None, None, message)
        self.place, self.what = place, what


class Trace:
    """Its inputs are the function's flat arguments, then its captures."""

    def __init__(
        self, concrete: Any, options: Options, counts: CacheInfo, earlier: CompileTimes
    ) -> None:
        """`earlier` are the times that it took to make `concrete`."""
        self.concrete, self.options, self.counts = concrete, options, counts
        self.placeholders = list(concrete.graph.inputs)
        self.specs = [_value_spec(x) for x in self.placeholders]
        self.has_late_captures = has_late_captures(concrete)
        self.argument_count = len(self.placeholders) - len(self.peek_at_captures())
        # Inputs whose description does not depend on the call: frozen ones, for example.
        self.fixed: dict[int, Argument] = {}
        with compilation(concrete.graph.name, sum(earlier.values())) as times:
            self._compiler = CachedCompiler(concrete, options)
            self._is_refused = False  # Whether it has failed to compile whole.
            try:
                with self._refusals():
                    self._unsupported = self._compiler.unsupported_nodes()
            except tf.errors.OpError:
                if not options.fallback:
                    raise
                self._unsupported, self._is_refused = [], True
        self.times = CompileTimes(earlier, times)
        self._split: SplitFunction | None = None
        self.stand_in: Any = None  # See `stand_in.py`.
        self.late: Any = None  # What graphs call if `specialise` needs their run.
        # The op cannot open a list or an optional of TF's, or make one.
        ends = self.placeholders, concrete.inference_fn.function_type.flat_outputs
        self._shares_containers = any(x.dtype == tf.variant for end in ends for x in end)
        self._resources = [i for i, x in enumerate(self.placeholders) if x.dtype == tf.resource]
        self._by_rank = [i for i, spec in enumerate(self.specs) if spec.shape.rank is None]
        # Why each of these inputs must be known while compiling.
        self._by_shape: dict[int, str] = {}
        self._by_value: dict[int, str] = {}
        self._specialisations: dict[Hashable, Specialisation] = {}
        self._streams, self.lock = StreamFamily(), threading.RLock()

    @property
    def graph(self) -> Graph:
        return self._compiler.graph

    def follows_signature(self, has_all_sizes: bool) -> bool:
        """Whether calls with the same signature always take the same specialisation."""
        return not (
            self._by_value
            or (self._by_shape and not has_all_sizes)
            or self._is_refused
            or self.has_late_captures
            or any(i in self._resources for i in self._by_rank)
        )

    def peek_at_captures(self) -> list[Any]:
        """Placeholders stand for late ones, since evaluating those may draw a collective's key."""
        graph = self.concrete.graph
        if not self.has_late_captures:
            return list(self.concrete.captured_inputs)
        late = tf.nest.flatten(graph.deferred_internal_captures, expand_composites=True)
        return [*graph.external_captures, *late]

    def peek_at_inputs(self) -> list[Any]:
        """What is known of them with no call."""
        return [*self.placeholders[: self.argument_count], *self.peek_at_captures()]

    def must_split(self, inputs: Sequence[Any]) -> bool:
        """Whether some nodes stay in TF, or run on other devices than others."""
        if not self._is_refused:
            devices = {device_of_variable(inputs[i]) for i in self._resources} - {""}
            is_distributed = len(devices) > 1 or any(map(is_collective, self._unsupported))
            if self.options.fallback:
                self._is_refused = is_distributed or not self.compiles(inputs)
            elif is_distributed or self._shares_containers:
                with self._refusals():
                    reject_nodes([node for node in self._unsupported if not is_collective(node)])
                self._is_refused = True
        return self._is_refused

    def home(self, inputs: Sequence[Any]) -> str:
        """The device of its variables, if that is known. TF puts its node there."""
        return next(filter(None, (device_of_variable(inputs[i]) for i in self._resources)), "")

    def has_code(self, specialisation: Specialisation) -> bool:
        """Only the backend meets some of the limits."""
        try:
            specialisation.program.placed(self.home(self.peek_at_inputs())).compile()
        except tf.errors.UnimplementedError:
            self._is_refused = True
            return False
        return True

    def compiles(self, inputs: Sequence[Any]) -> bool:
        try:
            self.specialise(inputs)
        except tf.errors.OpError:
            return False
        return True

    def split(self) -> SplitFunction:
        with self.lock:
            self._split = self._split or SplitFunction(
                self.concrete, self.options, self.counts, self.times
            )
            return self._split

    def specialise(self, inputs: Sequence[Any]) -> Specialisation:
        with self.lock, self._refusals():
            reject_nodes(self._unsupported)
            if found := self._specialisations.get(_key_of(self._describe_varying(inputs))):
                return found
            with compilation(self.concrete.graph.name, sum(self.times.values())) as times:
                found = self._compile(inputs)
            found.program.title = self.concrete.graph.name
            found.program.front_end_times = CompileTimes(self.times, times)
            return found

    @contextlib.contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.UnimplementedError as error:
            text = error.message.removesuffix(f"\n{FALLBACK_HINT}")
            where = f"{UNSUPPORTED} {self.concrete.graph.name!r}"
            raise tf_error(error.error_code, f"{where}: {text}\n{FALLBACK_HINT}") from None

    def _compile(self, inputs: Sequence[Any]) -> Specialisation:
        while (
            key := _key_of(varying := self._describe_varying(inputs))
        ) not in self._specialisations:
            arguments = [
                self.fixed.get(i) or varying.get(i) or self._describe(i, spec.shape)
                for i, spec in enumerate(self.specs)
            ]
            try:
                interface, module = self._compiler.compile(arguments)
            except NeedsConstant as need:
                self._note(need, arguments)
                continue
            if not self._freeze(interface, inputs):
                self._add(key, arguments, interface, module)
        return self._specialisations[key]

    def _add(
        self, key: Hashable, arguments: list[Argument], interface: Interface, module: DeferredModule
    ) -> None:
        if len(self._specialisations) >= _MAX_SPECIALISATIONS:
            del self._specialisations[next(iter(self._specialisations))]
        self._specialisations[key] = Specialisation(
            arguments,
            interface,
            module,
            self.replayed(),
            self.options.backend,
            self.counts,
            self._streams,
            is_stateful(self.concrete.inference_fn),
        )
        self._specialisations[key].declare_outputs(self.concrete.graph.outputs)
        if len(self._specialisations) == recompilation.TOO_MANY:
            recompilation.warn(self.concrete.graph.name, self.explain())

    def frozen(self) -> Collection[int]:
        """The inputs that the program has taken in for good. They get no gradient."""
        return self.fixed.keys()

    def replayed(self) -> Collection[Slot]:
        """The parameters that come from a snapshot."""
        return ()

    def explain(self) -> list[str]:
        """What it is compiled anew for."""
        lines = [
            f"compiled for each {what} of the argument {self._name(i)!r}: {need}"
            for what, needs in (("shape", self._by_shape), ("value", self._by_value))
            for i, need in needs.items()
        ]
        lines += [f"compiled for each rank of {self._name(i)!r}" for i in self._by_rank]
        return lines + ([f"{len(self.fixed)} captured inputs are frozen"] if self.fixed else [])

    def _describe_varying(self, inputs: Sequence[Any]) -> dict[int, Argument]:
        found: dict[int, Argument] = {}
        for i in self._by_rank:
            if i not in self.fixed:
                found[i] = self._describe(i, [None] * self._rank(i, inputs[i]))
        for i, need in self._by_shape.items():
            if not inputs[i].shape.is_fully_defined():
                raise self._symbolic_error(i, "shape", need)
            found[i] = self._describe(i, inputs[i].shape)
        for i, need in self._by_value.items():
            if (value := tf.get_static_value(inputs[i])) is None:
                raise self._symbolic_error(i, "value", need)
            found[i] = self._constant(i, value)
        first_places: dict[int, int] = {}
        for i in self._resources:
            if i not in self.fixed and (first := first_places.setdefault(id(inputs[i]), i)) != i:
                found[i] = dataclasses.replace(self._describe(i, ()), same_as=first)
        return found

    def _describe(self, i: int, shape: Any) -> Argument:
        dtype = self.specs[i].dtype
        return Argument(
            "resource" if self.placeholders[i].dtype == tf.resource else "tensor",
            decode_dtype(dtype.as_datatype_enum) if dtype.is_numpy_compatible else np.dtype(object),
            tuple(shape),
            name=self._name(i),
        )

    def _constant(self, i: int, value: Any) -> Argument:
        array = np.array(value)
        array = array.view(array.dtype[0]) if array.dtype.names else array  # It is quantised.
        return Argument("constant", array.dtype, array.shape, array, self._name(i))

    def _name(self, i: int) -> str:
        name: str = self.placeholders[i].op.name
        return name

    def _rank(self, i: int, tensor: Any) -> int:
        if tensor.dtype == tf.resource and isinstance(tensor, EagerTensor):
            with tf.init_scope():
                return len(tf.raw_ops.VariableShape(input=tensor))
        rank: int | None = _value_spec(tensor).shape.rank
        if rank is None:
            cause = f"the rank of {self._name(i)!r} is not known; tf.ensure_shape can declare it"
            raise NeedsRun(i, "rank", cause)
        return rank

    def _note(self, need: NeedsConstant, arguments: Sequence[Argument]) -> None:
        """Often a size is all that is missing, so shapes are tried before values."""
        unsized = [i for i in need.arguments if None in arguments[i].shape]
        if any(i in self.fixed for i in need.arguments):
            # A gradient may need a size that its forward pass could do without.
            unsized = [i for i in unsized if arguments[i].kind == "tensor"]
            if not unsized:
                raise tf_error(ErrorCode.UNIMPLEMENTED, f"in the gradient, {describe_need(need)}")
            self.fixed = {i: x for i, x in self.fixed.items() if i not in unsized}
        if unsized:
            self._by_shape.update(dict.fromkeys(unsized, describe_need(need)))
        else:
            self._by_value.update(dict.fromkeys(need.arguments, describe_need(need)))

    def _symbolic_error(self, i: int, what: str, need: str) -> Exception:
        cause = f"{need}, but it depends on the {what} of the argument {self._name(i)!r}"
        return NeedsRun(i, what, f"{cause}, which is symbolic inside the outer trace")

    def _freeze(self, result: Interface, inputs: Sequence[Any]) -> bool:
        """Makes constants of the captures that are only read. Says whether there were any."""
        if not self.options.freeze or self.has_late_captures:
            return False
        frozen = [
            i
            for i in result.parameters
            if i >= self.argument_count
            and i not in result.updates
            and isinstance(inputs[i], EagerTensor)
        ]
        with tf.init_scope():
            for i in frozen:
                value = inputs[i]
                if value.dtype == tf.resource:
                    value = tf.raw_ops.ReadVariableOp(resource=value, dtype=self.specs[i].dtype)
                self.fixed[i] = self._constant(i, value)
        return bool(frozen)


def _value_spec(tensor: Any) -> Any:
    """The type of a tensor, or of the value of the variable whose handle it is."""
    if tensor.dtype != tf.resource:
        return tf.TensorSpec(tensor.shape, tensor.dtype)
    return next(iter(held_specs(tensor)), tf.TensorSpec((), tf.resource))


def _key_of(arguments: Mapping[int, Argument]) -> Hashable:
    return tuple(
        (i, x.shape, None if x.value is None else x.value.tobytes(), x.same_as)
        for i, x in arguments.items()
    )
