"""Two voices, and Whisper listening to one of them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from trained.case import Feed, Needs, Recipe, data_sets, download, read
from trained.export import export

PIPER = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
WHISPER = "openai/whisper-tiny"

SENTENCES = ["The harbour was closed for two days after the storm.", "Good morning."]


def read_json(repository: str, file: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, file)).read_bytes())


def phonemes() -> list[list[str]]:
    from piper.phonemize_espeak import EspeakPhonemizer

    return list(EspeakPhonemizer().phonemize("en-us", " ".join(SENTENCES)))


def piper(model: Path, _: Needs) -> list[Feed]:
    from piper.phoneme_ids import phonemes_to_ids

    download(PIPER, VOICE, model)
    table = read_json(PIPER, f"{VOICE}.json")["phoneme_id_map"]
    # The first and last scale multiply the noise, so the file runs as it is and gives one answer.
    scales = np.array([0, 1, 0], np.float32)
    rows = [np.array([phonemes_to_ids(sentence, table)], np.int64) for sentence in phonemes()]
    return [{"input": ids, "input_lengths": np.array([ids.size], np.int64), "scales": scales} for ids in rows]


def kokoro(model: Path, _: Needs) -> list[Feed]:
    download(KOKORO, "onnx/model.onnx", model)
    table = read_json(KOKORO, "tokenizer.json")["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    rows = [np.array([[0, *(table[p] for p in sentence), 0]], np.int64) for sentence in reversed(phonemes())]
    return [{"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)} for ids in rows]


def whisper_encoder(model: Path, needs: Needs) -> list[Feed]:
    from scipy.signal import resample_poly
    from transformers import WhisperFeatureExtractor, WhisperModel

    prepare = WhisperFeatureExtractor.from_pretrained(WHISPER)
    (spoken,) = read(data_sets(needs("piper"))[0], "output")
    heard = resample_poly(spoken.ravel(), prepare.sampling_rate, read_json(PIPER, f"{VOICE}.json")["audio"]["sample_rate"])
    feed = {"input_features": prepare(heard, sampling_rate=prepare.sampling_rate, return_tensors="np").input_features}
    network = WhisperModel.from_pretrained(WHISPER).encoder
    export("dynamo", network, lambda features: network(features).last_hidden_state, feed, {}, ["hidden"], model)
    return [feed]


def whisper_decoder(model: Path, needs: Needs) -> list[Feed]:
    from transformers import AutoTokenizer, WhisperForConditionalGeneration

    (hidden,) = read(data_sets(needs("whisper_encoder"))[0], "output")
    tokenizer = AutoTokenizer.from_pretrained(WHISPER, language="english", task="transcribe")
    transcript = np.array([tokenizer(f" {SENTENCES[0]}").input_ids[:-1]], np.int64)
    feeds = [{"input_ids": ids, "encoder_hidden_states": hidden} for ids in (transcript, transcript[:, :4])]
    network = WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def forward(ids: Any, hidden: Any) -> Any:
        # Without a mask, transformers looks for packed sequences with an operator that cannot be exported.
        tokens = {"decoder_input_ids": ids, "decoder_attention_mask": ids >= 0}
        return network(**tokens, encoder_outputs=(hidden,), use_cache=False).logits

    axes = {"input_ids": {0: "batch", 1: "sequence"}, "encoder_hidden_states": {0: "batch"}}
    export("torchscript", network, forward, feeds[0], axes, ["logits"], model)
    return feeds


RECIPES = {
    "whisper_encoder": Recipe(whisper_encoder),
    "whisper_decoder": Recipe(whisper_decoder),
    "piper": Recipe(piper),
    "kokoro": Recipe(kokoro),
}
