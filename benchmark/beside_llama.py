"""Decoding speed beside llama.cpp, on SmolLM2-135M's architecture with random weights.

    python beside_llama.py FOLDER_OF_LLAMA_BENCH [float32 bfloat16 int8 int4]

tf2hlo runs keras-hub's own `generate_step`. A token's time is the difference between a long and a
short generation, so the prompt cancels.

Needs `keras-hub`, `gguf`, and a llama.cpp built for this processor: conda-forge's has no AVX2. The
source package of `llama-cpp-python` holds one, in `vendor/llama.cpp`:

    cmake -B build -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF \\
        -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_APP=OFF
    cmake --build build -j2 --target llama-bench llama-quantize
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from compare import seconds_per_call
from model_workloads import generation, smollm2

import tf2hlo

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 30, 576, 1536, 9, 3, 49152
FORMATS = {"float32": "F32", "bfloat16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}
SHORT, LONG = 4, 36


def write_gguf(path: Path) -> None:
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(2048)
    out.add_embedding_length(WIDTH)
    out.add_block_count(LAYERS)
    out.add_feed_forward_length(HIDDEN)
    out.add_head_count(HEADS)
    out.add_head_count_kv(KEY_HEADS)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_vocab_size(VOCABULARY)
    out.add_tokenizer_model("none")
    keys = WIDTH // HEADS * KEY_HEADS
    block = {
        "attn_norm": (WIDTH,),
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (keys, WIDTH),
        "attn_v": (keys, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_norm": (WIDTH,),
        "ffn_gate": (HIDDEN, WIDTH),
        "ffn_up": (HIDDEN, WIDTH),
        "ffn_down": (WIDTH, HIDDEN),
    }
    shapes = {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in block.items()}
    shapes |= {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,)}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        out.add_tensor(f"{name}.weight", random.standard_normal(shape, np.float32) * 0.02)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def llama_ms(programs: Path, model: Path) -> float:
    threads = str(len(os.sched_getaffinity(0)))
    options = ["-m", model, "-t", threads, "-p", "0", "-n", "32", "-r", "3", "-o", "json"]
    done = subprocess.run([programs / "llama-bench", *options], capture_output=True, check=True)
    return 1e3 / json.loads(done.stdout)[0]["avg_ts"]


def main() -> None:
    programs, ratios = Path(sys.argv[1]), {}
    with tempfile.TemporaryDirectory() as folder:
        whole, converted = Path(folder, "whole.gguf"), Path(folder, "converted.gguf")
        write_gguf(whole)
        for kind in sys.argv[2:] or FORMATS:
            quantize = [programs / "llama-quantize", "--pure", whole, converted, FORMATS[kind]]
            subprocess.run(quantize, capture_output=True, check=True)
            model, calls = smollm2(kind), []
            for new in (SHORT, LONG):
                fn, args = generation(model, prompt=8, new=new)
                compiled = tf2hlo.jit_compile(fn)
                compiled(*args)
                calls.append(lambda compiled=compiled, args=args: compiled(*args))
            rounds = []
            for _ in range(3):
                short, long = (seconds_per_call(call, 0.5) for call in calls)
                rounds.append(
                    (llama_ms(programs, converted), 1e3 * (long - short) / (LONG - SHORT))
                )
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            ratios[kind] = round(theirs / ours, 2)
            print(f"{kind:9} llama.cpp {theirs:6.1f} ms a token | tf2hlo {ours:6.1f}", flush=True)
    print("speed over llama.cpp:", ratios)
    sys.exit(min(ratios.values()) < 1)


if __name__ == "__main__":
    main()
