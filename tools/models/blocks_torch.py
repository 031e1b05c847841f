"""Export one-layer BERT, GPT-2 and Llama models with both of PyTorch's exporters, as cases.

Each comes with eager and with scaled-dot-product attention. `ortgo check DIR` compares the answers with ONNX
Runtime's, and `ortgo bench --ops` shows what is fused.
"""

import argparse
import itertools
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tools.cases.case import MODEL, record

WIDTH, HEADS, WORDS = 64, 4, 100
COMMON = {"vocab_size": WORDS, "hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": HEADS}
MODELS: dict[str, dict[str, Any]] = {
    "bert": {"intermediate_size": 2 * WIDTH},
    "gpt2": {"bos_token_id": 0, "eos_token_id": 0},
    "llama": {"intermediate_size": 2 * WIDTH, "num_key_value_heads": HEADS // 2},
}


class HiddenStates(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, ids: Tensor, mask: Tensor) -> Any:
        return self.net(input_ids=ids, attention_mask=mask, use_cache=False).last_hidden_state


def padded_tokens(batch: int, length: int) -> tuple[Tensor, Tensor]:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - 2 :] = 0
    return torch.randint(WORDS, (batch, length)), mask


def export(case: Path, kind: str, attention: str, dynamo: bool) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.2, **COMMON, **MODELS[kind])
    net = HiddenStates(transformers.AutoModel.from_config(config, attn_implementation=attention)).eval()
    with torch.no_grad():
        # Biases of zero and scales of one would be dropped.
        for vector in (p for p in net.parameters() if p.dim() == 1):
            vector += 0.1 * torch.randn_like(vector)
    names, feeds = ["ids", "mask"], [padded_tokens(2, 12), padded_tokens(3, 7)]
    axes = {name: {0: "batch", 1: "length"} for name in names}
    options: dict[str, Any] = {"dynamic_shapes": axes, "external_data": False} if dynamo else {"dynamic_axes": axes}
    case.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(net, feeds[0], case / MODEL, input_names=names, dynamo=dynamo, verbose=False, **options)
    record(case, [{name: t.numpy() for name, t in zip(names, feed, strict=True)} for feed in feeds])
    (case / "data.json").write_text('{"atol": 1e-5}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    folder = parser.parse_args().dir
    warnings.simplefilter("ignore")
    for dynamo, kind, attention in itertools.product((False, True), MODELS, ("eager", "sdpa")):
        export(folder / f"{kind}_{attention}_{'dynamo' if dynamo else 'script'}", kind, attention, dynamo)


if __name__ == "__main__":
    main()
