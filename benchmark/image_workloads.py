"""Image models of other families than the main benchmark's, chosen before they were tuned."""

from collections.abc import Callable

import keras
from keras import applications, layers
from workloads import Program, image_classifier, normal, seeded

IMAGE_WORKLOADS: dict[str, Callable[..., Program]] = {}


def workload(build: Callable[..., Program]) -> Callable[..., Program]:
    IMAGE_WORKLOADS[build.__name__] = seeded(build)
    return IMAGE_WORKLOADS[build.__name__]


@workload
def densenet121() -> Program:
    return image_classifier(applications.DenseNet121)


@workload
def inception_v3() -> Program:
    return image_classifier(applications.InceptionV3, side=299)


@workload
def xception() -> Program:
    return image_classifier(applications.Xception, side=299)


@workload
def efficientnet_b0() -> Program:
    return image_classifier(applications.EfficientNetB0)


@workload
def convnext_tiny() -> Program:
    return image_classifier(applications.ConvNeXtTiny)


@workload
def vision_transformer(depth: int = 12, width: int = 384, heads: int = 6) -> Program:
    """ViT-S/16: 196 patches and a class token."""
    image = keras.Input((224, 224, 3))
    patches = layers.Reshape((-1, width))(layers.Conv2D(width, 16, strides=16)(image))
    token, places = normal(1, 1, width, scale=0.02), normal(1, 197, width, scale=0.02)
    x = keras.ops.concatenate([token, patches], 1) + places
    for _ in range(depth):
        normed = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(heads, width // heads)(normed, normed)
        hidden = layers.Dense(4 * width, activation="gelu")(layers.LayerNormalization()(x))
        x += layers.Dense(width)(hidden)
    model = keras.Model(image, layers.Dense(1000)(layers.LayerNormalization()(x)[:, 0]))
    return (lambda x: model(x, training=False)), (normal(1, 224, 224, 3),)
