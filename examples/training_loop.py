"""A custom training loop. Each step, with its gradients and its optimizer, is one native call."""

import keras
import tensorflow as tf

import tf2hlo

STEPS = 1000


def main() -> None:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((1,)), keras.layers.Dense(32, activation="tanh"), keras.layers.Dense(1)]
    )
    optimizer = keras.optimizers.Adam(0.01)

    @tf2hlo.jit_compile
    def train_step() -> tf.Tensor:
        x = tf.random.uniform((64, 1), -3, 3)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - tf.sin(x)) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    for step in range(STEPS + 1):
        loss = train_step()
        if step % (STEPS // 5) == 0:
            print(f"step {step:4}: loss {loss:.5f}")
    print("compilations:", train_step.cache_info().compilations)


if __name__ == "__main__":
    main()
