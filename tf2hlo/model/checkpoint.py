"""The variables' values. The restore op is read, not run, to learn which entry each one gets."""

import functools
import glob
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf2hlo.graph import Endpoint, Graph, from_graph_def
from tf2hlo.model.files import ModelError, any_case, require_data
from tf2hlo.model.nodes import VARIABLE_OPS, attribute, by_name, variable_key
from tf2hlo.model.pruning import prune

_RESTORE_OPS = ("Restore", "RestoreSlice", "RestoreV2")


class _Entry(NamedTuple):
    key: str
    part: str = ""  # Of a partitioned variable, as in "10 4 0,5:-".

    @property
    def slices(self) -> tuple[slice, ...]:
        spans = self.part.split()[-1].split(":") if self.part else []
        extents = [[] if span == "-" else list(map(int, span.split(","))) for span in spans]
        return tuple(slice(x[0], x[0] + x[1]) if x else slice(None) for x in extents)


class Checkpoint:
    def __init__(self, prefix: Path, graph_def: Any, saver_def: Any) -> None:
        self._prefix, self._graph_def, self._saver_def = prefix, graph_def, saver_def

    def value_of(self, node: Any) -> np.ndarray | None:
        entry = self._entries.get(variable_key(node))
        if entry is None:
            return None
        dtype = tf.as_dtype(attribute(node, "dtype").type).base_dtype
        try:
            if (stored := self._types.get(entry.key)) != dtype:
                cause = f"holds {stored.name}, not {dtype.name}, for" if stored else "lacks"
                raise ModelError(f"the checkpoint {self._prefix} {cause} {entry.key!r}")
            value = np.asarray(self._reader.get_tensor(entry.key), dtype.as_numpy_dtype)
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            cause = getattr(error, "message", str(error))
            message = f"the checkpoint {self._prefix} is truncated or damaged: {cause}"
            raise ModelError(message) from None
        return value[entry.slices].copy() if entry.part else value

    @functools.cached_property
    def _reader(self) -> Any:
        prefix = self._prefix.absolute()
        if not prefix.exists():  # TF 1 could write a checkpoint as one file.
            require_data(any_case(Path(f"{self._prefix}.index")))
        # What follows the prefix in each file's name, as TF spells it.
        start, names = prefix.name.lower(), (x.name.lower() for x in prefix.parent.iterdir())
        rests = (name.removeprefix(start) for name in names if name.startswith(start))
        files = {rest: any_case(Path(f"{prefix}{rest}")) for rest in rests}
        for rest, file in files.items():
            if rest.startswith(".data-") and file.stat().st_size:
                require_data(file)
        is_pattern = glob.escape(str(prefix)) != str(prefix)  # TF would expand it.
        if is_pattern or not all(Path(f"{prefix}{rest}").exists() for rest in files):
            prefix = Path(tempfile.mkdtemp(), "checkpoint")
            weakref.finalize(self, shutil.rmtree, prefix.parent)
            for rest, file in files.items():
                Path(f"{prefix}{rest}").symlink_to(file)
        return tf.compat.v1.train.NewCheckpointReader(str(prefix))

    @functools.cached_property
    def _types(self) -> dict[str, Any]:
        return dict(self._reader.get_variable_to_dtype_map())

    @functools.cached_property
    def _entries(self) -> dict[object, _Entry]:
        restore = self._saver_def.restore_op_name.partition(":")[0]
        graph_def = prune(self._graph_def, [f"^{restore}"]).graph_def
        found: dict[str, _Entry] = {}
        _follow(from_graph_def(graph_def, [], [], [restore]), [], found, ())
        nodes = by_name(graph_def)
        return {variable_key(nodes[name]): entry for name, entry in found.items()}


def _follow(
    graph: Graph, arguments: Sequence[Any], found: dict[str, _Entry], callers: tuple[Graph, ...]
) -> list[Any]:
    """A value is a variable's name, an entry, a constant, or None for any other."""
    values: dict[Endpoint, Any] = dict(zip(graph.inputs, arguments, strict=False))
    for node in graph.schedule().nodes:
        inputs: list[Any] = [values.get(x) for x in node.inputs]
        results: Sequence[Any] = ()
        if node.op in VARIABLE_OPS and not callers:
            results = [node.name]
        elif node.op == "Const":
            results = [node.attrs["value"]]
        elif node.op in ("Identity", "IdentityN"):
            results = inputs
        elif node.op in _RESTORE_OPS and all(isinstance(x, np.ndarray) for x in inputs[1:]):
            texts = zip(*(x.flat for x in inputs[1:3]), strict=False)
            results = [_Entry(*(text.decode() for text in pair)) for pair in texts]
        elif node.op in ("Assign", "AssignVariableOp"):
            if list(map(type, inputs)) == [str, _Entry]:
                found[inputs[0]] = inputs[1]
        elif node.op.endswith("PartitionedCall"):
            callee = graph.library(node.attrs["f"])
            if callee and callee not in callers:
                results = _follow(callee, inputs, found, (*callers, callee))
        values.update((Endpoint(node.name, i), value) for i, value in enumerate(results))
    return [values.get(x) for x in graph.outputs]
