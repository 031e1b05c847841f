"""Export SmolLM2-135M-Instruct, or write transformers' greedy replies: chat.py PART FOLDER.

PART is optimum, which needs need_optimum of .ci/setup.sh; genai or genai-int4, for onnxruntime-genai's builder; or
answers, which writes expected.json for tools/serve/test_chat.py.
"""

import contextlib
import functools
import io
import json
import runpy
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

REPOSITORY, LIMIT = "HuggingFaceTB/SmolLM2-135M-Instruct", 24
STORY = "The ferry came back on the third day, and half of the town was waiting on the pier. " * 9
CONVERSATIONS = [
    ["What is the capital of France?"],
    ["Write a poem about the tide."],
    ["Say 'Grüß Gott' and 你好 with an emoji 😀."],
    ["  Write a Python function that tests whether a < b.\n"],
    [f"Sum up this text: {STORY}"],
    ["Name a colour.", "Blue.", "Name another, and say why you like it."],
    ["What is 12 times 12?"],
    ["Why is the sea salty?"],
]


def source() -> str:
    return str(snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def optimum(folder: Path) -> None:
    import torch
    from optimum.exporters.onnx import main_export

    # optimum is written for the exporter that used to be PyTorch's default.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    main_export(source(), folder, task="text-generation-with-past", do_validation=False, library_name="transformers")


def genai(folder: Path, precision: str) -> None:
    import torch  # first, since conda's needs a newer C++ library than the one that onnxruntime-genai would load

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        sys.argv[1:] = ["-e", "cpu", "-p", precision, "-i", source(), "-o", str(folder), "-c", scratch]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")


def answers(folder: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(source())
    network = AutoModelForCausalLM.from_pretrained(source(), dtype=torch.float32)
    cases = []
    for number, turns in enumerate(CONVERSATIONS):
        messages = [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(turns)]
        if number == len(CONVERSATIONS) - 1:
            messages.insert(0, {"role": "system", "content": "Answer as a pirate would."})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        inputs = tokenizer(prompt, add_special_tokens=False, return_tensors="pt")
        length = inputs["input_ids"].shape[1]
        tokens = network.generate(**inputs, max_new_tokens=LIMIT, do_sample=False)[0, length:].tolist()
        case = {"messages": messages, "prompt": prompt, "prompt_tokens": length, "limit": LIMIT, "tokens": len(tokens)}
        ended = tokens[-1] == tokenizer.eos_token_id
        cases.append({**case, "reply": tokenizer.decode(tokens, skip_special_tokens=True), "ended": ended})
    (folder / "expected.json").write_text(json.dumps(cases))


def main() -> None:
    part, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    if part in ("genai", "genai-int4"):
        genai(folder, "fp32" if part == "genai" else "int4")
    else:
        {"optimum": optimum, "answers": answers}[part](folder)


if __name__ == "__main__":
    main()
