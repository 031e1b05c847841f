"""Encoders and decoders of text."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tools.cases.case import MODEL, data_sets, read
from tools.models.trained.case import Feed, Needs, Recipe, download
from tools.models.trained.export import export

MINILM = "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
GPT2 = "distilbert/distilgpt2"
T5 = "google-t5/t5-small"

QUESTION = "Why does the sea rise and fall twice a day?"
PASSAGES = [
    "Tides are caused by the pull of the Moon and the Sun, which raises two bulges of water on opposite sides of the "
    "Earth. As the planet turns, most coasts pass through both of them in a little more than a day.",
    "Bread rises because yeast turns sugar into gas.",
    "The harbour was closed for two days after the storm, and the ferry stayed in port.",
    "Goroutines are cheap, so a server may start one for every request.",
]
ENGLISH = [f"translate English to German: {text}" for text in (PASSAGES[2], PASSAGES[1])]
GERMAN = [
    "Der Hafen war nach dem Sturm zwei Tage lang geschlossen, und die Fähre blieb im Hafen.",
    "Brot geht auf, weil Hefe Zucker in Gas verwandelt.",
]
TOKEN_AXES = {0: "batch", 1: "sequence"}


def tokenize(repository: str, texts: list[str] | list[tuple[str, str]]) -> Feed:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in fields.items()}


def sentences() -> list[Feed]:
    return [tokenize(MINILM, PASSAGES), tokenize(MINILM, [QUESTION])]


def minilm(model: Path, _: Needs) -> list[Feed]:
    download(MINILM, "onnx/model.onnx", model)
    return sentences()


def minilm_int8(model: Path, _: Needs) -> list[Feed]:
    download(MINILM, "onnx/model_quantized.onnx", model)
    return sentences()


def minilm_fp16(model: Path, needs: Needs) -> list[Feed]:
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(onnx.load(needs("minilm") / MODEL))
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converted.save_model_to_file(str(model))
    return sentences()


def minilm_q4(model: Path, needs: Needs) -> list[Feed]:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(needs("minilm") / MODEL), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(model))
    return sentences()


def reranker(model: Path, _: Needs) -> list[Feed]:
    from transformers import AutoModelForSequenceClassification

    network = AutoModelForSequenceClassification.from_pretrained(RERANKER)
    feeds = [tokenize(RERANKER, [(QUESTION, passage) for passage in some]) for some in (PASSAGES, PASSAGES[1:2])]

    def forward(ids: Any, mask: Any, types: Any) -> Any:
        return network(input_ids=ids, attention_mask=mask, token_type_ids=types).logits

    export("torchscript", network, forward, feeds[0], dict.fromkeys(feeds[0], TOKEN_AXES), ["logits"], model)
    return feeds


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def gpt2_feed(ids: Any, cache: list[Any]) -> Feed:
    past = cache[0].shape[2]
    total = past + ids.shape[1]
    return {
        "input_ids": ids,
        "attention_mask": np.ones((len(ids), total), np.int64),
        "position_ids": np.tile(np.arange(past, total, dtype=np.int64), (len(ids), 1)),
        **dict(zip(cache_names("past_key_values", len(cache) // 2), cache, strict=True)),
    }


def export_decoder(repository: str, model: Path) -> list[Any]:
    """Export a causal language model with its cache, under the names that Optimum uses. Return an empty cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    network = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    with torch.no_grad():
        filled = network(input_ids=torch.ones((1, 1), dtype=torch.int64), use_cache=True).past_key_values.layers
    layers, (_, heads, _, size) = len(filled), filled[0].keys.shape

    def blank_cache(batch: int, length: int) -> list[Any]:
        return [np.zeros((batch, heads, length, size), np.float32) for _ in range(2 * layers)]

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = network(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    # The exporter takes a size of 0 or 1 for a constant.
    example = gpt2_feed(np.ones((2, 3), np.int64), blank_cache(2, 5))
    axes = {name: {0: "batch", 2: "past"} for name in cache_names("past_key_values", layers)}
    axes |= {"input_ids": TOKEN_AXES, "position_ids": TOKEN_AXES, "attention_mask": {0: "batch", 1: "total"}}
    export("dynamo", network, forward, example, axes, ["logits", *cache_names("present", layers)], model)
    return blank_cache(1, 0)


def gpt2_prompt(model: Path, _: Needs) -> list[Feed]:
    return [gpt2_feed(tokenize(GPT2, PASSAGES[:1])["input_ids"], export_decoder(GPT2, model))]


def gpt2_step(model: Path, needs: Needs) -> list[Feed]:
    prompt = needs("distilgpt2_prompt")
    for file in prompt.glob(f"{MODEL}*"):
        (model.parent / file.name).hardlink_to(file)
    logits, *cache = read(data_sets(prompt)[0], "output")
    return [gpt2_feed(logits[:, -1:].argmax(axis=2), cache)]


def t5_encoder(model: Path, _: Needs) -> list[Feed]:
    from transformers import T5EncoderModel

    network = T5EncoderModel.from_pretrained(T5)
    feeds = [tokenize(T5, ENGLISH), tokenize(T5, ENGLISH[:1])]
    example = {name: feeds[0][name] for name in ("input_ids", "attention_mask")}

    def forward(ids: Any, mask: Any) -> Any:
        return network(input_ids=ids, attention_mask=mask).last_hidden_state

    export("dynamo", network, forward, example, dict.fromkeys(example, TOKEN_AXES), ["hidden"], model)
    return feeds


def t5_decoder(model: Path, needs: Needs) -> list[Feed]:
    from transformers import T5ForConditionalGeneration

    feeds = []
    for encoded in data_sets(needs("t5_encoder")):
        (_, mask), (hidden,) = read(encoded, "input"), read(encoded, "output")
        # T5 starts a translation with the padding token, 0.
        ids = np.pad(tokenize(T5, GERMAN[: len(mask)])["input_ids"], ((0, 0), (1, 0)))
        feeds.append({"input_ids": ids, "encoder_attention_mask": mask, "encoder_hidden_states": hidden})
    network = T5ForConditionalGeneration.from_pretrained(T5)

    def forward(ids: Any, mask: Any, hidden: Any) -> Any:
        return network(decoder_input_ids=ids, attention_mask=mask, encoder_outputs=(hidden,), use_cache=False).logits

    axes = {name: {0: "batch", 1: "source_length"} for name in feeds[0]} | {"input_ids": TOKEN_AXES}
    export("torchscript", network, forward, feeds[0], axes, ["logits"], model)
    return feeds


RECIPES = {
    "minilm": Recipe(minilm),
    "minilm_fp16": Recipe(minilm_fp16, 1e-3),  # the precision of float16
    "minilm_int8": Recipe(minilm_int8, 1e-1),  # ONNX Runtime differs from itself as much: see docs/reference/models.md
    "minilm_q4": Recipe(minilm_q4),
    "reranker": Recipe(reranker),
    "distilgpt2_prompt": Recipe(gpt2_prompt),
    "distilgpt2_step": Recipe(gpt2_step),
    "t5_encoder": Recipe(t5_encoder),
    "t5_decoder": Recipe(t5_decoder),
}
