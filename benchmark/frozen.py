"""Times `jit_compile(freeze=True)` beside ONNX Runtime and OpenVINO, by compare.py's method.

    python frozen.py [--json FILE] [--seconds S] [WORKLOAD ...]

The peers come with `pip install ".[bench]"`. They get the model through tf2onnx, NumPy arguments,
float32 and as many threads as tf2hlo. Converting is not counted in their first call.
"""

import importlib.util
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from compare import (
    Runner,
    empty_cache,
    measure,
    parse_options,
    print_row,
    speedup,
    with_tf,
    with_tf2hlo,
)
from served_workloads import SERVED
from workloads import WORKLOADS, Program

MODELS = {**WORKLOADS, **SERVED}
THREADS = len(os.sched_getaffinity(0))
PAUSE_SECONDS = 0.3  # Idle peers spin for a while, which would slow the next runner.

# Both peers send usage data unless they are stopped before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None


def signature_of(program: Program) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(x.shape, x.dtype, f"input{i}") for i, x in enumerate(program[1])]


def to_onnx(fn: Callable[..., Any], signature: list[tf.TensorSpec]) -> bytes:
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(tf.function(fn), signature, opset=17)
    return model.SerializeToString()


def onnxruntime_session(fn: Callable[..., Any], signature: list[tf.TensorSpec]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(to_onnx(fn, signature), options, ["CPUExecutionProvider"])


def with_onnxruntime(program: Program) -> Program:
    session = onnxruntime_session(program[0], signature_of(program))
    inputs = zip(session.get_inputs(), program[1], strict=True)
    return session.run, (None, {place.name: x.numpy() for place, x in inputs})


def with_openvino(program: Program) -> Program:
    import openvino

    core = openvino.Core()
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # It would take bfloat16 where the CPU has it.
        "INFERENCE_NUM_THREADS": THREADS,
        "ENABLE_HYPER_THREADING": True,  # Else it may use fewer threads than it is given.
        "ENABLE_CPU_PINNING": False,  # Else it pins this thread, which the other runners use.
    }
    converted = to_onnx(program[0], signature_of(program))
    model = core.compile_model(core.read_model(converted), "CPU", options)
    request = model.create_infer_request()
    return (
        lambda arrays: request.infer(arrays, share_inputs=True).to_tuple(),
        ([x.numpy() for x in program[1]],),
    )


def installed_peers() -> dict[str, Runner]:
    found = {}
    for name, runner in (("onnxruntime", with_onnxruntime), ("openvino", with_openvino)):
        if missing := [m for m in (name, "tf2onnx") if not importlib.util.find_spec(m)]:
            print(f'{name} is skipped: {missing[0]} is missing. Run pip install ".[bench]".')
        else:
            found[name] = runner
    return found


def main() -> None:
    options, peers = parse_options(__doc__, "WORKLOAD", MODELS), installed_peers()
    runners = {"tf": with_tf, **peers, "tf2hlo": with_tf2hlo(freeze=True)}
    reports = {}
    with empty_cache():
        for name in options.names or SERVED:
            report = measure(MODELS[name], runners, options.seconds, PAUSE_SECONDS)
            ran = tuple(peer for peer in peers if "ms" in report[peer])
            print_row(name, report, f"{speedup(report, ran):.2f}x best" if ran else "no peer ran")
            reports[name] = report
    if options.json:
        options.json.write_text(json.dumps(reports, indent=1))


if __name__ == "__main__":
    main()
