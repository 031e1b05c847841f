"""Times package tokenizer beside Hugging Face's Rust library, on one thread, and prints how many times as fast it is.

    python -m tools.tokenizer.speed /tmp/tokenizers [FAMILY...]

Both start each list of texts with an empty cache of words, and see each text once. The Rust library gets a
whole list in one call, so that Python's share is small. A cell is the ratio with offsets, then for ids alone.
"""

import argparse
import json
import math
import os
import random
import subprocess
import time
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

from tools.tokenizer import answers

SIZE = 300_000
SCRIPTS = [(0xC0, 0x24F), (0x370, 0x3FF), (0x400, 0x4FF), (0x600, 0x6FF), (0x900, 0x97F), (0xAC00, 0xD7A3)]


def make_texts(scored: list[tuple[str, float]]) -> dict[str, list[str]]:
    """English is Python's manual. Other scripts are XLM-R's pieces, drawn as often as its scores say."""
    rng = random.Random(1)

    def drawn(low: int, high: int, size: int) -> str:
        pieces, scores = zip(*(p for p in scored if any(low <= ord(c) <= high for c in p[0])), strict=True)
        text = "".join(rng.choices(pieces, [math.exp(score) for score in scores], k=size // 2))
        return text.replace("▁", " ").encode()[:size].decode(errors="ignore")

    def cut(text: str, length: int) -> list[str]:
        return [text[i : i + length] for i in range(0, len(text), length)]

    english = " ".join(" ".join(topics.values()).split())[:SIZE]
    words = ("".join(rng.choices("eeettaaooiinnsshhrdlcumwfgypbvk", k=rng.randint(3, 12))) for _ in range(SIZE // 8))
    return {
        "English, short": cut(english, 60),
        "English, long": cut(english, 10_000),
        "Six scripts": cut("".join(drawn(low, high, SIZE // 6) for low, high in SCRIPTS), 300),
        "Chinese, Japanese": cut(drawn(0x3040, 0x9FFF, SIZE).replace(" ", "\uff0c"), 300),
        "New words": cut(" ".join(words), 1000),
        "No spaces": ["".join(rng.choices("aeinstrol", k=SIZE))],
    }


def time_rust(path: Path, lists: dict[str, list[str]]) -> dict[str, list[float]]:
    start = time.perf_counter()
    tokenizer = Tokenizer.from_file(str(path))
    seconds = {"load": [time.perf_counter() - start]}
    tokenizer.no_padding()
    tokenizer.no_truncation()
    for name, texts in lists.items():
        for encode in (tokenizer.encode_batch, tokenizer.encode_batch_fast):
            getattr(tokenizer.model, "_clear_cache", lambda: None)()  # WordPiece has none
            start = time.perf_counter()
            encodings = encode(texts)
            seconds.setdefault(name, []).append(time.perf_counter() - start)
            del encodings
    return seconds


def best(rounds: list[dict[str, list[float]]]) -> dict[str, list[float]]:
    return {name: [min(times) for times in zip(*(r[name] for r in rounds), strict=True)] for name in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the tokenizers and texts")
    parser.add_argument("families", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--timer", help="tools/tokenizer/timer, already built")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = args.folder / "texts"
    if not texts.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        files = answers.large_files()
        for name, file in files.items():
            Tokenizer.from_str(json.dumps(file)).save(str(args.folder / f"{name}.json"))
        texts.write_text(json.dumps(make_texts(files["xlm-r"]["model"]["vocab"])))
    lists = json.loads(texts.read_text())
    timer = [args.timer] if args.timer else ["go", "run", "./tools/tokenizer/timer"]
    print("| Family |", " | ".join(lists), "| English, MB/s | Loading, ms |\n|---|" + "--:|" * (len(lists) + 2))
    for family in args.families or sorted(path.stem for path in args.folder.glob("*.json")):
        path = args.folder / f"{family}.json"
        runs = [
            (json.loads(subprocess.check_output([*timer, path, texts])), time_rust(path, lists))
            for _ in range(args.rounds)
        ]
        ours, rust = best([run[0] for run in runs]), best([run[1] for run in runs])
        cells = [" / ".join(f"{r / o:.1f}" for r, o in zip(rust[name], ours[name], strict=True)) for name in lists]
        cells.append(f"{SIZE / 1e6 / ours['English, long'][0]:.0f} ({SIZE / 1e6 / rust['English, long'][0]:.1f})")
        cells.append(f"{ours['load'][0] * 1e3:.0f} ({rust['load'][0] * 1e3:.0f})")
        print(f"| {family} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
