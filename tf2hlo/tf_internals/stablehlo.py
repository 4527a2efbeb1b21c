"""StableHLO as HLO, by TensorFlow's own translator, which takes only fixed shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf2hlo.tf_internals.version import version_checked


@version_checked()
def translate(inputs: Sequence[tuple[Sequence[int], np.dtype]], **attributes: Any) -> bytes:
    """The `HloModuleProto` of an `XlaCallModule`. XLA neither optimises nor runs it."""
    from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_call_module

    def main(*arguments: Any) -> Any:
        return xla_call_module(arguments, **attributes)

    with tf.init_scope(), tf.device("/CPU:0"):
        function = tf.function(main, jit_compile=True, autograph=False)
        specs = (tf.TensorSpec(*x) for x in inputs)
        return bytes(function.experimental_get_compiler_ir(*specs)(stage="hlo_serialized"))
