"""Whole Keras models, with calibrated batch-norm statistics, against TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf2hlo

FAMILIES = [
    ("ConvNeXtTiny", 64),
    ("DenseNet121", 64),
    ("EfficientNetB0", 64),
    ("EfficientNetV2B0", 64),
    ("InceptionV3", 107),
    ("MobileNet", 64),
    ("MobileNetV2", 64),
    ("MobileNetV3Small", 64),
    ("NASNetMobile", 64),
    ("ResNet50V2", 64),
    ("VGG16", 32),
    ("Xception", 71),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), FAMILIES)
def test_agrees_with_tensorflow(name, size):
    keras.utils.set_random_seed(0)
    application = getattr(keras.applications, name)
    model = application(weights=None, classifier_activation=None, input_shape=(size, size, 3))
    images = 128 + 50 * tf.random.normal((8, size, size, 3))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)
    want = model(images[:2], training=False).numpy()
    got = tf2hlo.jit_compile(lambda x: model(x, training=False))(images[:2]).numpy()
    assert np.linalg.norm(got - want) < 1e-3 * np.linalg.norm(want)
