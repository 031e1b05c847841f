"""Export the parts of a transformer with tf2onnx, as cases.

It needs tensorflow-cpu, tf-keras, tf2onnx and onnxruntime, best in an environment of their own. `ortgo check DIR`
compares the answers with ONNX Runtime's, and `ortgo bench --ops` shows what is fused.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
import tf_keras

from tools.cases.case import MODEL, record

WIDTH, HEADS = 64, 4
SIZE = WIDTH // HEADS

# A block takes tokens, as (batch, length, WIDTH), and a padding mask, as (batch, length).
Block = Callable[[Any, Any], Any]

random = np.random.default_rng(0)


def weights(*shape: int) -> Any:
    return random.normal(size=shape).astype(np.float32)


def dense(layers: Any, width: int = WIDTH, activation: Any = None) -> Any:
    return layers.Dense(width, activation=activation, bias_initializer="random_normal")


def layer_norm(layers: Any, epsilon: float) -> Any:
    """Keras 2 uses a fused batch norm if epsilon is above 1e-5, and moments otherwise."""
    noise = "random_normal"
    return layers.LayerNormalization(epsilon=epsilon, gamma_initializer=noise, beta_initializer=noise)


def on_tokens(layer: Any) -> Block:
    return lambda x, _: layer(x)


def keras_attention(layers: Any, masked: bool, causal: bool = False) -> Block:
    layer = layers.MultiHeadAttention(HEADS, SIZE, bias_initializer="random_normal")
    return lambda x, mask: layer(x, x, attention_mask=mask[:, None, :] > 0 if masked else None, use_causal_mask=causal)


def split_heads(x: Any) -> Any:
    return tf.transpose(tf.reshape(x, (tf.shape(x)[0], -1, HEADS, SIZE)), (0, 2, 1, 3))


def attend(q: Any, k: Any, v: Any, mask: Any) -> Any:
    scores = tf.matmul(q, k, transpose_b=True) / math.sqrt(SIZE) + (1 - mask[:, None, None, :]) * -10000.0
    mixed = tf.transpose(tf.matmul(tf.nn.softmax(scores + 1e-9), v), (0, 2, 1, 3))
    return tf.reshape(mixed, (tf.shape(mixed)[0], -1, WIDTH))


def exact_gelu(x: Any) -> Any:
    """As TensorFlow used to spell it. It now uses Erfc, which tf2onnx passes on although ONNX has no such operator."""
    return 0.5 * x * (1 + tf.math.erf(x / math.sqrt(2)))


def bert(layers: Any) -> Block:
    q, k, v, out, down = (dense(layers) for _ in range(5))
    up, first, second = dense(layers, 2 * WIDTH, exact_gelu), layer_norm(layers, 1e-12), layer_norm(layers, 1e-3)

    def block(x: Any, mask: Any) -> Any:
        x = first(x + out(attend(split_heads(q(x)), split_heads(k(x)), split_heads(v(x)), mask)))
        return second(x + down(up(x)))

    return block


def rms_norm() -> Block:
    scale = weights(WIDTH)
    return lambda x, _: scale * (x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6))


def rotary(halves: Callable[[Any], Any]) -> Block:
    angles = np.tile(weights(32, SIZE // 2), 2)

    def block(x: Any, _: Any) -> Any:
        turn, x = tf.constant(angles)[: tf.shape(x)[1]], split_heads(x)
        front, back = halves(x)
        return x * tf.cos(turn) + tf.concat((-back, front), -1) * tf.sin(turn)

    return block


def blocks() -> dict[str, Block]:
    made = {
        "rms_norm": rms_norm(),
        "rotary_slices": rotary(lambda x: (x[..., : SIZE // 2], x[..., SIZE // 2 :])),
        "rotary_split": rotary(lambda x: tf.split(x, 2, -1)),
        "keras3_rms_norm": on_tokens(keras.layers.RMSNormalization()),
    }
    for name, module in (("keras2", tf_keras), ("keras3", keras)):
        layers, gelu = module.layers, module.activations.gelu
        made |= {
            f"{name}_attention": keras_attention(layers, masked=False),
            f"{name}_attention_masked": keras_attention(layers, masked=True),
            f"{name}_attention_causal": keras_attention(layers, masked=True, causal=True),
            f"{name}_bert": bert(layers),
            f"{name}_layer_norm_1e-3": on_tokens(layer_norm(layers, 1e-3)),
            f"{name}_layer_norm_1e-12": on_tokens(layer_norm(layers, 1e-12)),
            f"{name}_gelu": on_tokens(dense(layers, activation=exact_gelu)),
            f"{name}_gelu_tanh": on_tokens(dense(layers, activation=lambda x, f=gelu: f(x, approximate=True))),
            f"{name}_silu": on_tokens(dense(layers, activation="swish")),
        }
    return made


def export(case: Path, block: Block, opset: int) -> None:
    feeds = []
    for batch, length in ((2, 12), (3, 7)):
        feeds.append({"x": weights(batch, length, WIDTH), "mask": np.ones((batch, length), np.float32)})
        feeds[-1]["mask"][-1, -2:] = 0
    block(*(tf.constant(value) for value in feeds[0].values()))  # builds the layers
    signature = [tf.TensorSpec((None, None, WIDTH), name="x"), tf.TensorSpec((None, None), name="mask")]
    model, _ = tf2onnx.convert.from_function(tf.function(block, autograph=False), signature, opset=opset)
    case.mkdir(parents=True, exist_ok=True)
    onnx.save(model, case / MODEL)
    (case / "data.json").write_text('{"atol": 1e-5}')
    record(case, feeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--opset", type=int, default=15)
    arguments = parser.parse_args()
    for name, block in blocks().items():
        export(arguments.dir / name, block, arguments.opset)


if __name__ == "__main__":
    main()
