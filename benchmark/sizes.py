"""Times models that are compiled once for any sizes, beside the same compiled for each size.

    python sizes.py [--json FILE] [--seconds S] [WORKLOAD ...]

It prints the speed that is kept, with variables and with `freeze=True`, by compare.py's method.
"""

import functools
import json

import tensorflow as tf
from compare import TOLERANCE, flat, parse_options, relative_error, take_turns, with_tf2hlo
from served_workloads import SERVED, open_signature, resized

SIZES = {  # The batch, and for tokens the length.
    "small_mlp": [(1,), (8,), (32,), (256,)],
    "lstm": [(1,), (8,), (32,), (256,)],
    "mobilenet_v2": [(1,), (8,), (32,), (256,)],
    "resnet50": [(1,), (8,), (32,)],
    "bert_encoder": [(1, 8), (1, 32), (1, 128), (1, 512), (8, 8), (8, 128), (256, 8), (256, 32)],
}


def speeds_kept(name: str, freeze: bool, seconds: float) -> dict[str, float]:
    _, (example,) = program = SERVED[name]()
    once, _ = with_tf2hlo(freeze=freeze, input_signature=open_signature(example))(program)
    kept = {}
    for sizes in SIZES[name]:
        x, (static, _) = tf.constant(resized(example, *sizes)), with_tf2hlo(freeze=freeze)(program)
        if not relative_error(flat(once(x)), flat(static(x))) < TOLERANCE:
            raise SystemExit(f"the results of {name} differ at {sizes}")
        calls = {"static": functools.partial(static, x), "once": functools.partial(once, x)}
        ms = take_turns(calls, seconds)
        kept["x".join(map(str, sizes))] = ms["static"] / ms["once"]
    return kept


def main() -> None:
    options, figures = parse_options(__doc__, "WORKLOAD", SIZES, seconds=1), {}
    for name in options.names or SIZES:
        for label, freeze in ((name, False), (f"{name}, frozen", True)):
            kept = figures[label] = speeds_kept(name, freeze, options.seconds)
            print(f"{label:21}", *(f"{k}: {x:.0%}" for k, x in kept.items()), sep=" | ", flush=True)
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
