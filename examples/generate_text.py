"""Generates text with a pretrained language model in int8, then as a C library.

    python generate_text.py [MODEL]

It needs `pip install ".[models]"`, and downloads the model from Hugging Face: by default
SmolLM2-135M-Instruct, which has 270 MB.
"""

import ctypes
import subprocess
import sys
import tempfile
import time

import numpy as np
import tensorflow as tf
import tokenizers
from huggingface_hub import hf_hub_download
from keras.src import backend
from keras.src.backend.common import masking

import tf2hlo

# keras-hub 0.32 imports these two from where Keras 3.15 kept them.
backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask

from keras_hub.models import CausalLM  # noqa: E402

NAME = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 48

tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
model = CausalLM.from_preset(f"hf://{NAME}", preprocessor=None, dtype="float32")
model.quantize("int8", verbose=False)
model.compile(sampler="greedy")
# As for the library below. In int8, another device's last bits can turn a close choice of token.
tf2hlo.jit_compile_model(model, backend="cpu")

given = tokenizer.encode("The capital of France is").ids
prompt = {
    "token_ids": np.pad(np.int32(given), (0, LENGTH - len(given)))[None],
    "padding_mask": np.arange(LENGTH)[None] < len(given),
}
model.generate(prompt, stop_token_ids=None)  # The first call compiles.
start = time.perf_counter()
tokens = model.generate(prompt, stop_token_ids=None)["token_ids"]
rate = (LENGTH - len(given)) / (time.perf_counter() - start)
print(f"{tokenizer.decode(tokens[0].tolist())!r}, at {rate:.0f} tokens a second")


@tf.function(input_signature=[tf.TensorSpec([1, LENGTH], dtype) for dtype in (tf.int32, tf.bool)])
def complete(token_ids: tf.Tensor, was_given: tf.Tensor) -> tf.Tensor:
    return model.generate_step({"token_ids": token_ids, "padding_mask": was_given})["token_ids"]


with tempfile.TemporaryDirectory() as folder:
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    tf.saved_model.save(module, f"{folder}/model", complete)
    command = "convert", f"{folder}/model", "--emit", "so", "-o", f"{folder}/libtext.so"
    subprocess.run([sys.executable, "-m", "tf2hlo", *command], check=True)
    library = ctypes.CDLL(f"{folder}/libtext.so")

# A C program would include libtext.h, and make the same call.
result = np.empty_like(tokens)
inputs = (ctypes.c_void_p * 2)(*(array.ctypes.data for array in prompt.values()))
if library.text_run(inputs, (ctypes.c_void_p * 1)(result.ctypes.data)):
    sys.exit("the library's call failed")
np.testing.assert_array_equal(result, tokens)
print("the C library gives the same text")
