"""Builds tokenizer.json files in the forms of published models, and random mixtures of all the parts."""

# ruff: noqa: RUF001

import base64
import random
import struct
from collections import Counter
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import pre_tokenizers

from tools.tokenizer import texts

Json = dict[str, Any]

PUBLISHED = {
    "bert-uncased": "google-bert/bert-base-uncased",
    "bert-cased": "google-bert/bert-base-cased",
    "bert-multilingual": "google-bert/bert-base-multilingual-cased",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "flan-t5": "google/flan-t5-small",
    "gpt2": "openai-community/gpt2",
    "whisper": "openai/whisper-tiny",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+{CONTRACTIONS}?|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*{CONTRACTIONS}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PATTERNS = [
    O200K,
    LLAMA3,
    f"(?:{O200K})",  # which has no fast path
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s",
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"[一-龥぀-ゟ゠-ヿ]+|[\p{P}\p{S}&&[^.]]",
    r"\d{1,3}(?=(?:\d{3})*\b)|^\w|[\W\x41-\x{5a}]{2}|.$",
    r"(?<!a)\s+?|\P{L}{,2}\u0301",
    r"\s+",
    " {2,}",
]
BEHAVIORS = ["Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
BYTES = [f"<0x{b:02X}>" for b in range(256)]


def published(name: str) -> str:
    return Path(hf_hub_download(PUBLISHED[name], "tokenizer.json")).read_text()


def part(kind: str, **fields: Any) -> Json:
    return {"type": kind, **fields}


def replace(old: str, new: str) -> Json:
    return part("Replace", pattern={"String": old}, content=new)


def byte_level(prefix: bool = False, trim: bool = False, regex: bool = False) -> Json:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=trim, use_regex=regex)


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern=pattern, behavior=behavior, invert=invert)


def metaspace(scheme: str, cut: bool) -> Json:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=cut)


def added(content: str, special: bool = True, **flags: bool) -> Json:
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": 0, "content": content, "special": special, **plain, **flags}


def starts_with(token: str, token_id: int) -> Json:
    def text(name: str, type_id: int) -> list[Json]:
        return [{"SpecialToken": {"id": token, "type_id": type_id}}, {"Sequence": {"id": name, "type_id": type_id}}]

    special = {token: {"id": token, "ids": [token_id], "tokens": [token]}}
    return part("TemplateProcessing", single=text("A", 0), pair=text("A", 0) + text("B", 1), special_tokens=special)


def numbered(tokens: list[str]) -> dict[str, int]:
    return {token: i for i, token in enumerate(dict.fromkeys(tokens))}


def bpe(tokens: list[str], **fields: Any) -> Json:
    """Merges each token from any two others, as the converters from tiktoken and SentencePiece do."""
    vocab, prefix = numbered(tokens), fields.get("continuing_subword_prefix", "")
    cuts = ((t[:i], prefix + t[i:]) for t in vocab for i in range(1, len(t)))
    merges = [[a, b] for a, b in cuts if a in vocab and b in vocab]
    return part("BPE", vocab=vocab, merges=merges, **fields)


def language_models(spelled: list[str], pieces: list[str]) -> dict[str, Json]:
    """Takes a byte-level vocabulary and a SentencePiece one, each with the commonest tokens first."""

    def tiktoken(pattern: str, whole: bool) -> Json:
        return {
            "model": {**bytes_model, "ignore_merges": whole},
            "added_tokens": [added("<|begin|>"), added("<|im_end|>"), added("<tool_call>", special=False)],
            "pre_tokenizer": part("Sequence", pretokenizers=[split({"Regex": pattern}), byte_level()]),
            "decoder": byte_level(),
        }

    def sentencepiece(tokens: list[str], *decoders: Json) -> Json:
        tokens = ["<unk>", "<s>", "</s>", *BYTES, *tokens, "▁▁", "▁▁▁▁", *sorted(set("".join(tokens)))]
        return {
            "model": bpe(tokens, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
            "added_tokens": [added("<unk>"), added("<s>"), added("</s>")],
            "post_processor": starts_with("<s>", 1),
            "decoder": part("Sequence", decoders=[replace("▁", " "), part("ByteFallback"), part("Fuse"), *decoders]),
        }

    bytes_model = bpe(spelled)
    begin = starts_with("<|begin|>", len(bytes_model["vocab"]))
    llama2 = sentencepiece(pieces[:30000], part("Strip", content=" ", start=1, stop=0))
    gemma = sentencepiece([*pieces, "\n", "\n\n", "\t", ">▁", ">▁</"])
    gemma["added_tokens"] += [added(token, special=False) for token in ("\n", "\n\n", "▁▁", "</div>")]
    return {
        "llama3": tiktoken(LLAMA3, True) | {"post_processor": part("Sequence", processors=[byte_level(True), begin])},
        "qwen": tiktoken(LLAMA3.replace("{1,3}", ""), False)
        | {"normalizer": part("NFC"), "post_processor": byte_level()},
        "o200k": tiktoken(O200K, True),
        "llama2": llama2
        | {"normalizer": part("Sequence", normalizers=[part("Prepend", prepend="▁"), replace(" ", "▁")])},
        "mistral": llama2 | {"pre_tokenizer": metaspace("first", False)},
        "gemma": gemma | {"normalizer": replace(" ", "▁"), "pre_tokenizer": split({"String": " "}, BEHAVIORS[3])},
    }


def common(words: list[str], count: int) -> list[str]:
    """A small vocabulary: the commonest characters, then the commonest parts of words."""
    parts = Counter(w[i : i + n] for w in words for n in range(2, 6) for i in range(len(w) - n + 1))
    return [t for t, _ in Counter("".join(words)).most_common(count) + parts.most_common(count)]


def small_vocabularies() -> tuple[list[str], list[str]]:
    corpus = " ".join(texts.LANGUAGES + texts.LANGUAGES[:1] * 2 + texts.ODD[3:4] + ["... aaa 000 haha"] * 2)
    words = [word for word, _ in pre_tokenizers.ByteLevel().pre_tokenize_str(corpus)]
    spelled = sorted(pre_tokenizers.ByteLevel.alphabet()) + common(words, 120)
    return spelled, common(["▁" + word for word in corpus.split()], 120)


def charsmap(rules: dict[str, str]) -> str:
    """Writes SentencePiece's double array, with a block of 256 cells for the children of each node."""
    units, pool = [0] * 256, bytearray()
    keys = {old.encode(): new.encode() for old, new in rules.items()}

    def place(cell: int, prefix: bytes) -> None:
        block = len(units)
        units.extend([0] * 256)
        units[cell] |= (cell ^ block) << 10
        if prefix in keys:
            units[cell] |= 1 << 8
            units[block] = 1 << 31 | len(pool)
            pool.extend(keys[prefix] + b"\0")
        for label in sorted({key[len(prefix)] for key in keys if key.startswith(prefix) and key != prefix}):
            units[block ^ label] = label
            place(block ^ label, prefix + bytes([label]))

    place(0, b"")
    return base64.b64encode(struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + pool).decode()


RULES = {"\x01": "", "\x02": "", "\r": " ", "\n": " ", "ﬁ": "fi", "e\u0302": "ê", "a\u0301": "á", "²": "2", "™": "TM"}


def mixture(rng: random.Random, spelled: list[str], pieces: list[str]) -> Json:
    """A tokenizer of random parts with random settings."""

    def flag() -> bool:
        return rng.random() < 0.5

    def some(key: str, choices: list[Json]) -> Json | None:
        chosen = rng.sample(choices, rng.choice([0, 1, 1, 2, 3]))
        return part("Sequence", **{key: chosen}) if chosen else None

    def pattern() -> Json:
        return rng.choice([{"Regex": rng.choice(PATTERNS)}] * 3 + [{"String": rng.choice([" ", "a", "."])}])

    def marker() -> Json:
        return metaspace(rng.choice(["always", "first", "never"]), flag())

    bert = {name: flag() for name in ("clean_text", "handle_chinese_chars", "lowercase")}
    normalizers = [
        *map(part, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]),
        part("BertNormalizer", strip_accents=rng.choice([None, True, False]), **bert),
        part("Strip", strip_left=flag(), strip_right=flag()),
        part("Prepend", prepend="▁"),
        part("Replace", pattern=pattern(), content=rng.choice(["_", "<é> "])),
        replace(rng.choice(" a"), ""),
        part("Precompiled", precompiled_charsmap=charsmap(RULES)),
    ]
    splitters = [
        *map(part, ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"]),
        part("Punctuation", behavior=rng.choice(BEHAVIORS)),
        part("Digits", individual_digits=flag()),
        part("CharDelimiterSplit", delimiter="a"),
        *(split(pattern(), rng.choice(BEHAVIORS), flag()) for _ in range(3)),
        byte_level(flag(), flag(), flag()),
        marker(),
    ]
    decoders = [
        *map(part, ["Fuse", "ByteFallback"]),
        part("WordPiece", prefix="##", cleanup=flag()),
        part("BPEDecoder", suffix="</w>"),
        part("CTC", pad_token="a", word_delimiter_token="▁", cleanup=flag()),
        part("Strip", content=rng.choice(" ▁"), start=rng.randint(0, 2), stop=rng.randint(0, 1)),
        part("Replace", pattern=pattern(), content="_"),
        byte_level(),
        marker(),
    ]
    ends = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
    processors = [
        None,
        part("BertProcessing", **ends),
        part("RobertaProcessing", trim_offsets=flag(), add_prefix_space=flag(), **ends),
        part("Sequence", processors=[byte_level(flag(), flag()), starts_with("<s>", 1)]),
    ]
    special = ["<unk>", "<s>", "</s>"]
    tokens = special + rng.choice([pieces, pieces, spelled])
    unknown = {"unk_token": rng.choice(["<unk>", None]), "fuse_unk": flag(), "ignore_merges": flag()}
    scored = [[token, -rng.randint(1, 40) / 7] for token in numbered(tokens + BYTES)]
    continued = tokens + ["##" + token for token in tokens]
    word_piece = {"unk_token": "<unk>", "continuing_subword_prefix": "##", "max_input_chars_per_word": 12}
    models = [
        bpe(tokens + BYTES, byte_fallback=flag(), **unknown),
        bpe(tokens + [token + "</w>" for token in tokens], end_of_word_suffix="</w>", **unknown),
        bpe(continued, continuing_subword_prefix="##", **unknown),
        part("Unigram", vocab=scored, unk_id=0, byte_fallback=flag()),
        part("WordPiece", vocab=numbered(continued), **word_piece),
        part("WordLevel", vocab=numbered(tokens), unk_token="<unk>"),
    ]
    own = ["<Mask>", "<Mask>s", "né", "to be", "  "]
    normalized = rng.choice(own[:4])  # only one, since the library picks at random among those that become equal
    modes = [{mode: flag() for mode in ("single_word", "lstrip", "rstrip")} for _ in own]
    return {
        "model": rng.choice(models),
        "added_tokens": [added(token) for token in special]
        + [added(token, False, normalized=token == normalized, **mode) for token, mode in zip(own, modes, strict=True)],
        "normalizer": some("normalizers", normalizers),
        "pre_tokenizer": some("pretokenizers", splitters),
        "post_processor": rng.choice(processors),
        "decoder": some("decoders", decoders),
    }
