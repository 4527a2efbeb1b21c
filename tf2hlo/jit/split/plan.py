"""Decides what stays in TF, and translates each cluster into HLO."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tf2hlo.compiler import FALLBACK_HINT, Argument, NeedsConstant, XlaCompiler, tf_error
from tf2hlo.graph import Endpoint, Graph
from tf2hlo.graph.node import short_name
from tf2hlo.jit.runtime.code_cache import CacheInfo
from tf2hlo.jit.runtime.options import Options
from tf2hlo.jit.runtime.program import Program
from tf2hlo.jit.runtime.specialisation import Specialisation
from tf2hlo.jit.runtime.streams import StreamFamily
from tf2hlo.jit.split.clusters import Clustering, Group
from tf2hlo.jit.split.functions import Functions, merged
from tf2hlo.jit.split.steps import Input, Step, Steps, is_collective, local_device, tensor_argument
from tf2hlo.jit.split.trial import Trial
from tf2hlo.kernels import cudnn_rnn
from tf2hlo.xla.ir.deferred import DeferredModule
from tf2hlo.xla.ir.errors import ErrorCode
from tf2hlo.xla.passes.precision import with_precision

_ON_SEVERAL_DEVICES = "its variables are on several devices"


class Cluster(NamedTuple):
    steps: list[Step]
    device: str
    inputs: list[Endpoint]
    outputs: list[Endpoint]
    specialisation: Specialisation

    @property
    def program(self) -> Program:
        """What it runs on its device."""
        return self.specialisation.program.placed(self.device)


class Plan:
    """`parts` are clusters and steps of TF's, in an order in which they can run."""

    def __init__(
        self,
        functions: Functions,
        name: str,
        inputs: Sequence[Input],
        options: Options,
        counts: CacheInfo,
    ) -> None:
        self._options, self._counts = options, counts
        self._divide(Steps(functions, name, inputs, keeps_dataflow=False))
        if any(self.flat.steps[name].op is None for name in self.reasons):
            # TF has no `While` or `If` for the TF 1 control flow that these were made of.
            self._divide(Steps(functions, name, inputs, keeps_dataflow=True))
        if not options.fallback:
            self._reject_computing_steps()

    def describe(self, endpoint: Endpoint) -> Argument | None:
        return self._computed.get(endpoint) or self.flat.describe(endpoint)

    def _reject_computing_steps(self) -> None:
        """With no fallback, TF may only move values: between devices, and in and out of lists."""
        for name, reason in self.reasons.items():
            node, op = self.flat.steps[name].node, self.flat.steps[name].op
            types = {x.dtype for x in (*op.inputs, *op.outputs)} if op else {tf.variant}
            crosses_devices = is_collective(node) or reason == _ON_SEVERAL_DEVICES
            if not (crosses_devices or node.functions or tf.variant in types):
                raise tf_error(
                    ErrorCode.UNIMPLEMENTED,
                    f"{node.source.prefix}{reason}; give the TensorArray an element_shape, or use"
                    f" tf.ensure_shape{node.source.suffix}\n{FALLBACK_HINT}",
                )

    def _divide(self, flat: Steps) -> None:
        self.flat, self._computed = flat, dict[Endpoint, Argument]()
        devices, reasons = _cluster_devices(flat)
        self._clustering = clustering = Clustering(flat, devices)
        self.reasons = clustering.reasons
        self._types = dict(zip(flat.inputs, flat.graph.input_dtypes, strict=True))
        self._returned = {value.endpoint for value in flat.outputs}
        dataflow = [name for name, step in flat.steps.items() if step.is_dataflow]
        reasons |= dict.fromkeys(dataflow, "it is part of TF 1 control flow")
        reasons |= self._failures(list(flat.steps.values()), reasons)
        # A cluster can still fail, if a constant that it needs is now computed outside it.
        while True:
            clustering.leave_to_tf(reasons)
            if self._options.fallback and (reasons := self._reserving_for_tf()):
                continue
            self._computed.clear()
            self.parts: list[Cluster | Step] = []
            reasons = {}
            for group in clustering.groups():
                reasons |= self._add(group)
            if not reasons:
                return

    def _reserving_for_tf(self) -> dict[str, str]:
        """The RNN ops whose gradient TF may run, which would take our reserve for cuDNN's."""
        found = {}
        for name, step in self.flat.steps.items():
            if step.node.op in cudnn_rnn.FORWARD_OPS and name not in self.reasons:
                reserve = Endpoint(name, cudnn_rnn.RESERVE_SPACE)
                readers = self._clustering.readers.get(reserve, ())
                if reserve in self._returned or any(x in self.reasons for x in readers):
                    found[name] = "its gradient may stay in TF, and needs cuDNN's reserve_space"
        return found

    def _failures(self, steps: list[Step], known: dict[str, str]) -> dict[str, str]:
        trial = Trial(self.flat, self.describe, self._options.fallback)
        return trial.failures(steps, self._clustering.used, known)

    def _add(self, group: Group) -> dict[str, str]:
        """Gives the steps that have to stay in TF after all."""
        if group.lane is None:
            self.parts += group.steps
            return {}
        try:
            self.parts.append(self._compiled(group.steps, group.lane))
        except (NeedsConstant, tf.errors.OpError) as error:
            if failures := self._failures(group.steps, {}):
                return failures
            if not self._options.fallback:
                raise
            reason = str(error).partition("\n")[0]
            return {step.node.name: reason for step in group.steps if step.node.op != "NoOp"}
        return {}

    def _compiled(self, steps: list[Step], device: str) -> Cluster:
        names, readers = {step.node.name for step in steps}, self._clustering.readers
        nodes = {
            x.name: dataclasses.replace(
                x, control_inputs=[name for name in x.control_inputs if name in names]
            )
            for x in (step.node for step in steps)
        }
        taken = (x for node in nodes.values() for x in node.inputs if x.node not in names)
        inputs = list(dict.fromkeys(taken))
        made = (Endpoint(name, i) for name in nodes for i in self._clustering.used.get(name, ()))
        outputs = [
            x for x in made if x in self._returned or not names.issuperset(readers.get(x, ()))
        ]
        arguments = list(filter(None, map(self.describe, inputs)))
        if len(arguments) < len(inputs):
            raise tf_error(ErrorCode.UNIMPLEMENTED, "the rank of an input is not known")
        types = [self._types.get(x, a.dtype) for x, a in zip(inputs, arguments, strict=True)]
        whole = self.flat.graph
        graph = Graph(whole.name, nodes, inputs, types, outputs, list(nodes), whole.library)
        result = XlaCompiler().compile(graph, arguments)
        result.module = with_precision(result.module, self._options.precision)
        module = DeferredModule.of(result.module)
        compiled = Specialisation(
            arguments,
            result,
            module,
            (),
            self._options.backend,
            self._counts,
            StreamFamily(),
            has_effects=True,
        )
        compiled.program.title = f"{short_name(whole.name)}/cluster_{len(self.parts)}"
        if self._options.fallback:  # Only the backend meets some of the limits.
            compiled.program.placed(device).compile()
        for i, (endpoint, output) in enumerate(zip(outputs, compiled.outputs, strict=True)):
            assert isinstance(output, int)
            spec = compiled.result_specs[output]
            shape = merged(spec.shape, self.flat.specs[endpoint].shape)
            argument = tensor_argument(tf.TensorSpec(shape, spec.dtype), endpoint.node)
            assert argument
            if (value := result.constants.get(i)) is not None:
                argument = dataclasses.replace(argument, kind="constant", value=value)
            self._computed[endpoint] = argument
        return Cluster(steps, device, inputs, outputs, compiled)


def _cluster_devices(flat: Steps) -> tuple[dict[str, str], dict[str, str]]:
    """Where each step compiles, and the steps that no one device can run.

    Devices divide clusters only if the variables are on several, or there are several replicas.
    """
    variables = {x: given.device for x, given in flat.inputs.items() if given.device}
    replicas = {local_device(x.device) for x in flat.steps.values() if is_collective(x.node)}
    devices, reasons = dict[str, str](), dict[str, str]()
    if len(set(variables.values())) > 1 or len(replicas) > 1:
        for name, step in flat.steps.items():
            homes = sorted({variables[x] for x in step.node.inputs if x in variables})
            nearby = [devices.get(x.node, "") for x in step.node.inputs]
            devices[name] = next(filter(None, [*homes, local_device(step.device), *nearby]), "")
            if len(homes) > 1:
                reasons[name] = _ON_SEVERAL_DEVICES
    return devices, reasons
