"""The decorator, Keras, and the TensorFlow op that runs compiled programs."""
