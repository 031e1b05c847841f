"""Writes the `tokenizers` package's answers, for the Go test that compares with them.

    python -m tools.tokenizer.answers /tmp/answers.jsonl.gz
    ORTGO_TOKENIZER_ANSWERS=/tmp/answers.jsonl.gz go test -run Reference ./tokenizer

With --small it downloads nothing, and writes the few that are kept as tokenizer/testdata/answers.jsonl.gz.
A line is a tokenizer, or a case for the last tokenizer.
"""

import argparse
import gzip
import itertools
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenizers import Tokenizer

from tools.tokenizer import forms, texts
from tools.tokenizer.forms import Json


def large_files() -> dict[str, Json]:
    """The published files, and the forms of larger models filled with their vocabularies."""
    files = {name: json.loads(forms.published(name)) for name in forms.PUBLISHED}
    pieces = [piece for piece, _ in files["xlm-r"]["model"]["vocab"][4:-1]]
    return files | forms.language_models([token for token in files["whisper"]["model"]["vocab"] if token], pieces)


def encoded(tokenizer: Tokenizer, inputs: list[str], template: bool = True) -> Json:
    encoding = tokenizer.encode(*inputs, add_special_tokens=template)
    starts = [[0, *itertools.accumulate(len(c.encode()) for c in text)] for text in inputs]
    sequences = [-1 if s is None else s for s in encoding.sequence_ids]
    return {
        "texts": inputs,
        "no_template": not template,
        "ids": encoding.ids,
        "offsets": [[starts[s][a], starts[s][b]] for s, (a, b) in zip(sequences, encoding.offsets, strict=True)],
        "type_ids": encoding.type_ids,
        "sequences": sequences,
        "words": [-1 if word is None else word for word in encoding.word_ids],
    }


@contextmanager
def unless_panic() -> Iterator[None]:
    """Leaves out what the library has no answer to: some mixtures of parts make it panic, as on an empty token."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise


def decoded(tokenizer: Tokenizer, case: Json) -> Json:
    with unless_panic():
        case["decoded"] = [tokenizer.decode(case["ids"], skip) for skip in (True, False)]
    return case


def cases(file: Json, rng: random.Random, fixed: list[str], count: int) -> Iterator[Json]:
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokens = [token["content"] for token in file["added_tokens"]]
    for text in fixed + [texts.noise(rng, tokens) for _ in range(count)]:
        with unless_panic():
            yield decoded(tokenizer, encoded(tokenizer, [text], template=rng.random() < 0.8))
    for _ in range(count // 4):
        yield decoded(tokenizer, {"ids": [rng.randrange(tokenizer.get_vocab_size()) for _ in range(8)]})
    for _ in range(count // 4):
        length, side = rng.randint(6, 40), rng.choice(["left", "right"])
        tokenizer.enable_truncation(length, direction=side)
        inputs = [texts.noise(rng, tokens) for _ in range(rng.choice([1, 2, 2]))]
        with unless_panic():
            yield encoded(tokenizer, inputs) | {"max_length": length, "left": side == "left"}


def lines(small: bool, seed: int) -> Iterator[Json]:
    rng = random.Random(seed)
    vocabularies = forms.small_vocabularies()
    fixed = texts.LANGUAGES + texts.ODD
    families = forms.language_models(*vocabularies) if small else large_files()
    families["nfkc"] = families["qwen"] | {"normalizer": forms.part("NFKC")}
    for name, file in families.items():
        long = [] if small else [" ".join(fixed * 20), "".join(rng.choices("aeinst", k=20000))]
        if name in ("bert-uncased", "xlm-r", "smollm2", "qwen", "nfkc"):
            long += [] if small else texts.every_character()
        yield {"name": name, "tokenizer": file}
        yield from cases(file, rng, fixed + long, 8 if small else 1500)
    for i in range(40 if small else 400):
        file = forms.mixture(rng, *vocabularies)
        yield {"name": f"mixture-{i}", "tokenizer": file}
        yield from cases(file, rng, rng.sample(fixed, 2) if small else fixed, 8 if small else 40)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with gzip.GzipFile(args.output, "wb", compresslevel=9 if args.small else 1, mtime=0) as output:
        for line in lines(args.small, args.seed):
            output.write(json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")


if __name__ == "__main__":
    main()
