"""One line makes Keras's `fit`, `evaluate` and `predict` run compiled."""

import keras
import numpy as np
from keras import layers

import tf2hlo


def striped_images(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy images with one bright line. The label says whether it is vertical."""
    images = np.random.normal(0, 0.3, (count, 12, 12, 1)).astype(np.float32)
    images[np.arange(count), np.random.randint(0, 12, count)] += 2
    labels = np.random.randint(0, 2, count)
    images[labels == 1] = images[labels == 1].transpose(0, 2, 1, 3)
    return images, labels


def main() -> None:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((12, 12, 1)),
            layers.Conv2D(8, 3, padding="same", activation="relu"),
            layers.GlobalMaxPooling2D(),
            layers.Dropout(0.1),
            layers.Dense(2, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy", metrics=["acc"])
    tf2hlo.jit_compile_model(model)

    model.fit(*striped_images(1024), batch_size=32, epochs=3, verbose=2)
    _, accuracy = model.evaluate(*striped_images(128), verbose=0)
    print(f"test accuracy: {accuracy:.2f}")


if __name__ == "__main__":
    main()
