"""All that we use of TensorFlow and Keras beyond their public APIs, and every patch to them.

`jit/op/internals.c` is its counterpart in C. A new release of either can break only these two.
"""
