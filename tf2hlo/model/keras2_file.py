"""A file of Keras 2, which Keras 3 often refuses, and sometimes reads with another meaning."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from tf2hlo.kernels.registry import supported_ops

_CODE = {"Lambda", "__lambda__", "function", "ClassMethod", "InstanceMethod", "InstanceProperty"}
_OWN_MODULE = re.compile(r"(tf_)?keras(\.\w+)*")
_PURE_FUNCTION = re.compile(
    r"""(compat\.v1\.)?(
        (__operators__|bitwise|image|linalg|math|nn|signal)\.(?!decode|encode)\w+
        |argsort|broadcast_to|cast|clip_by_norm|clip_by_value|concat|convert_to_tensor|einsum
        |expand_dims|fill|floor_div|gather|gather_nd|identity|norm|one_hot|ones|ones_like|pad|range
        |realdiv|repeat|reshape|reverse|roll|shape|size|slice|sort|split|squeeze|stack|stop_gradient
        |strided_slice|tensordot|tile|transpose|unstack|where|zeros|zeros_like
    )""",
    re.VERBOSE,
)


def config_if_keras2(path: Path) -> Any:
    """None for any other file."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            facts = json.loads(archive.read("metadata.json"))
            config = archive.read("config.json")
    elif h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            facts = dict(file.attrs)
        if not (config := facts.get("model_config", b"")):
            raise ValueError("it holds weights, but no model; save the whole model")
    else:
        raise ValueError("it is truncated or damaged, or is neither a zip archive nor HDF5")
    return json.loads(config) if facts["keras_version"][:2] in ("2.", b"2.") else None


def code_in(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        kind, module = str(config.get("class_name")), str(config.get("module") or "keras")
        names = {*kind.split("."), str(config.get("registered_name"))}
        if names & _CODE or not _OWN_MODULE.fullmatch(module):
            yield kind
        if "function" in config and not _PURE_FUNCTION.fullmatch(str(config["function"])):
            yield f"tf.{config['function']}"
        if "node_def" in config and config["node_def"]["op"] not in supported_ops():
            yield config["node_def"]["op"]
        config = list(config.values())
    for part in config if isinstance(config, list) else ():
        yield from code_in(part)
