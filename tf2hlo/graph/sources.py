"""The line of the user's program that made each node."""

import functools
import os
from collections.abc import Mapping

from tf2hlo.tf_internals import functions as tf_functions
from tf2hlo.xla.stages import stage

Lines = Mapping[str, tuple[str, int]]  # Each node's file and line.
# Frames in these packages are the means, not the program.
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "absl", "wrapt")
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


@functools.lru_cache(maxsize=1024)
def _is_users(path: str) -> bool:
    installed = path.replace(os.sep, "/").rpartition("-packages/")
    in_framework = bool(installed[1]) and installed[2].partition("/")[0] in _FRAMEWORKS
    generated = "__autograph_generated" in path or path.startswith("<frozen")
    return not (in_framework or generated or path.startswith(_OWN_FOLDER))


@stage("reading")
def lines_of_function(name: str) -> Lines:
    """Each node's innermost frame that is the user's."""
    debug_info = tf_functions.debug_info(name)
    files = list(debug_info.files)
    frames = {
        number: (files[frame.file_index], frame.line)
        for number, frame in debug_info.frames_by_id.items()
        if _is_users(files[frame.file_index])
    }
    lines = {
        number: next((frames[frame] for frame in trace.frame_id[::-1] if frame in frames), ("", 0))
        for number, trace in debug_info.traces_by_id.items()
    }
    return {name: lines[number] for name, number in debug_info.name_to_trace_id.items()}
