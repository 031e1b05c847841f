"""Get the model for one of the programs in examples/, with the files that the program reads beside it.

The folder also gets python.json: Python's answers on the same model, with which the program's test compares.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tools.cases.case import MODEL, Array, open_reference
from tools.models.trained import speech, text
from tools.models.trained.case import download

SILERO = "silero-vad==6.3"

# Texts on which tokenizers tend to disagree.
TEXTS = [
    text.QUESTION,
    "Café déjà vu, naïve Ångström señor ÜBER straße, cafe\u0301",
    "我喜欢机器学习。東京タワーへ行きました、がんばって 한국어 문장입니다",
    "Привет, мир! Ελληνικά ΟΔΟΣ İstanbul",
    "Hello, world!!! (it's $5.00 — “quoted”…) a+b=c #1 @x_y ~^| WE'LL see 1234567 ½ 🌊👩\u200d🔬",
    "\ufeffzero\u200bwidth\u00a0space soft\u00adhyphen\u2028line",
    "  two  spaces\ta tab\r\n\n\nlines   12 and a tail  ",
    "a [SEP] b <|endoftext|> c",
    "x" * 150,
    " ".join(text.PASSAGES * 4),
    "",
]


def embeddings(folder: Path, _: argparse.Namespace) -> Any:
    (folder / "onnx").mkdir(exist_ok=True)
    for file in ("tokenizer.json", "onnx/model.onnx"):
        download(text.MINILM, file, folder / file)
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 256}))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    session = open_reference(folder / "onnx/model.onnx")

    def embed(sentence: str) -> Any:
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(["last_hidden_state"], feed)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    query = embed(TEXTS[0])
    matches = sorted(((float(query @ embed(sentence)), sentence) for sentence in TEXTS[1:]), reverse=True)
    return {"texts": TEXTS, "ranking": "".join(f"{cosine:6.3f}  {sentence}\n" for cosine, sentence in matches)}


def classify(folder: Path, _: argparse.Namespace) -> Any:
    from PIL import Image
    from scipy.special import softmax
    from sklearn.datasets import load_sample_images
    from timm.data import ImageNetInfo

    from tools.models.trained import vision

    vision.resnet18(folder / MODEL, Path)
    classes = ImageNetInfo()
    labels = [classes.index_to_description(index).split(",")[0] for index in range(classes.num_classes())]
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    config = speech.read_json(vision.RESNET, "config.json")["pretrained_cfg"]
    side = config["input_size"][1]
    short = int(side / config["crop_pct"])
    # timm's settings as transformers writes them. This class resizes the short side bicubically, and crops.
    preparation = {"size": {"shortest_edge": short}, "crop_size": side, "image_processor_type": "BitImageProcessor"}
    normalisation = {"image_mean": config["mean"], "image_std": config["std"]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preparation | normalisation))
    session = open_reference(folder / MODEL)

    def answer(photograph: Path) -> Any:
        image = Image.open(photograph)
        width, height = (length * short // min(image.size) for length in image.size)
        left, top = (width - side) // 2, (height - side) // 2
        image = image.resize((width, height), Image.Resampling.BICUBIC).crop((left, top, left + side, top + side))
        pixels = (np.asarray(image) / 255 - config["mean"]) / config["std"]
        logits = session.run(None, {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)})[0][0]
        percents = 100 * softmax(logits)
        return [{"label": labels[k], "percent": float(percents[k])} for k in np.argsort(-logits)[:5]]

    # JPEG decoders give slightly different pixels, so the answers are for copies in PNG.
    answers = {}
    for file in load_sample_images().filenames:
        copy = Path(shutil.copy(file, folder)).with_suffix(".png")
        Image.open(file).save(copy)
        answers[copy.name] = answer(copy)
    return answers


def speak(scratch: Path) -> tuple[Array, int]:
    """Return two sentences in one of Piper's voices, with silence around each, and their sample rate."""
    feeds = speech.piper(scratch / MODEL, Path)
    rate = speech.read_json(speech.PIPER, f"{speech.VOICE}.json")["audio"]["sample_rate"]
    voice, silence = open_reference(scratch / MODEL), np.zeros(rate // 2, np.float32)
    return np.concatenate(
        [part for feed in feeds for part in (silence, voice.run(None, feed)[0].ravel(), silence)]
    ), rate


def vad(folder: Path, _: argparse.Namespace) -> Any:
    from scipy.signal import resample_poly

    with tempfile.TemporaryDirectory() as scratch:
        # Only the file is wanted, and the package depends on torch.
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target", scratch, SILERO]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        shutil.copyfile(Path(scratch, "silero_vad/data/silero_vad.onnx"), folder / "silero_vad.onnx")
        spoken, spoken_rate = speak(Path(scratch))
    session = open_reference(folder / "silero_vad.onnx")

    def answer(name: str, rate: int, chunk: int, context: int) -> Any:
        samples = (resample_poly(spoken, rate, spoken_rate).clip(-1, 1) * 32767).astype("<i2")
        with wave.open(str(folder / name), "wb") as file:
            file.setparams((1, 2, rate, len(samples), "NONE", ""))
            file.writeframes(samples.tobytes())
        padded = np.pad(samples, (context, -len(samples) % chunk)).astype(np.float32) / 32768
        state, probabilities = np.zeros((2, 1, 128), np.float32), []
        for window in np.lib.stride_tricks.sliding_window_view(padded, context + chunk)[::chunk]:
            output, state = session.run(None, {"input": window[None], "state": state, "sr": np.array(rate, np.int64)})
            probabilities.append(output.item())
        return {"file": name, "probabilities": probabilities}

    return [answer("speech.wav", 16000, 512, 64), answer("speech-8k.wav", 8000, 256, 32)]


def generate(folder: Path, args: argparse.Namespace) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    for name in ("tokenizer.json", "tokenizer_config.json", "config.json", "generation_config.json"):
        shutil.copyfile(hf_hub_download(args.repository, name), folder / name)
    text.export_decoder(args.repository, folder / MODEL)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    network = AutoModelForCausalLM.from_pretrained(args.repository, dtype=torch.float32)
    prompt, limit = text.PASSAGES[1][:-1] + ", and", 40
    ids = torch.tensor([tokenizer.encode(prompt).ids])
    tokens = network.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False)
    return {
        "prompt": prompt,
        "limit": limit,
        "continuation": tokenizer.decode(tokens[0, ids.shape[1] :].tolist()),
    }


def main() -> None:
    programs = {program.__name__: program for program in (embeddings, classify, vad, generate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repository", default=text.GPT2, help="the language model for generate (default %(default)s)")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    answers = programs[args.program](args.folder, args)
    (args.folder / "python.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
