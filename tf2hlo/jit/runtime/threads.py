"""The threads that TF's own settings allow a kernel."""

import dataclasses
import os

import tensorflow as tf

from tf2hlo.xla.cpu.runtime import native
from tf2hlo.xla.options import CompilerOptions


def with_threads(options: CompilerOptions) -> CompilerOptions:
    """More threads than CPUs would only wait for each other."""
    setting = os.environ.get("TF_NUM_INTRAOP_THREADS", "").strip()
    from_environment = int(setting) if setting.isdecimal() else 0
    wanted = tf.config.threading.get_intra_op_parallelism_threads() or from_environment
    if options.threads or not wanted:
        return options
    return dataclasses.replace(options, threads=max(min(wanted, native.default_threads()), 1))
