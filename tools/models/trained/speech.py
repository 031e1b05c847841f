"""Two voices, and Whisper listening to one of them."""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from tools.cases.case import MODEL, Array, data_sets, open_reference, read
from tools.models.trained.case import Feed, Needs, Recipe, download
from tools.models.trained.export import export

PIPER = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_PITCH = "/decoder/decoder/generator/f0_upsamp/Resize_output_0"
KOKORO_SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"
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


def kokoro_styles() -> Array:
    """Return a voice: one style vector for each length of text. Kokoro's authors publish them in this npm package."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "kokoro-js@1.2.1"], cwd=folder, check=True, capture_output=True, text=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            voice = package.extractfile("package/voices/af_heart.bin")
            assert voice is not None
            return np.frombuffer(voice.read(), "<f4").reshape(-1, 1, 256)


def kokoro(model: Path, _: Needs) -> list[Feed]:
    """Kokoro, with a small offset after its STFT.

    The vocoder reads the phase of bins that are zero but for rounding. The offset gives those one value.
    """
    network = onnx.load(hf_hub_download(KOKORO, "onnx/model.onnx"))
    graph = network.graph
    position, stft = next((k, node) for k, node in enumerate(graph.node) if node.op_type == "STFT")
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(1e-5, np.float32), "offset"))
    graph.node.insert(position + 1, onnx.helper.make_node("Add", ["before_offset", "offset"], stft.output))
    stft.output[0] = "before_offset"
    onnx.save(network, model)
    table, styles = read_json(KOKORO, "tokenizer.json")["model"]["vocab"], kokoro_styles()
    return [
        {
            "input_ids": np.array([[0, *(table[phoneme] for phoneme in sentence), 0]], np.int64),
            "style": styles[len(sentence) - 1],
            "speed": np.ones(1, np.float32),
        }
        for sentence in reversed(phonemes())
    ]


def kokoro_pinned(model: Path, needs: Needs) -> list[Feed]:
    """Kokoro, with the spectrum of its excitation as an input that holds ONNX Runtime's own values.

    A phase near pi may still wrap around in one runtime and not in the other. Without those, samples can be compared.
    """
    whole = needs("kokoro")
    network = onnx.load(whole / MODEL)
    graph = network.graph
    names = [info.name for info in graph.input]
    feeds = [dict(zip(names, read(data_set, "input"), strict=True)) for data_set in data_sets(whole)]
    spectrum = onnx.helper.make_tensor_value_info(KOKORO_SPECTRUM, onnx.TensorProto.FLOAT, [1, None, None])
    graph.output.append(spectrum)
    onnx.save(network, model)
    session = open_reference(model)
    feeds = [feed | {KOKORO_SPECTRUM: session.run([KOKORO_SPECTRUM], feed)[0]} for feed in feeds]
    graph.node.remove(next(node for node in graph.node if KOKORO_SPECTRUM in node.output))
    graph.input.append(graph.output.pop())
    # The pitch, from which the excitation is made, would otherwise go unchecked.
    graph.output.append(onnx.helper.make_tensor_value_info(KOKORO_PITCH, onnx.TensorProto.FLOAT, [1, 1, None]))
    onnx.save(network, model)
    return feeds


def spectrogram(waveform: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), 512)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(512)))


def whisper_encoder(model: Path, needs: Needs) -> list[Feed]:
    from scipy.signal import resample_poly
    from transformers import WhisperFeatureExtractor, WhisperModel

    prepare = WhisperFeatureExtractor.from_pretrained(WHISPER)
    (spoken,) = read(data_sets(needs("piper"))[0], "output")
    rate = read_json(PIPER, f"{VOICE}.json")["audio"]["sample_rate"]
    heard = resample_poly(spoken.ravel(), prepare.sampling_rate, rate)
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
    "kokoro": Recipe(kokoro, 1e-1, spectrogram),
    "kokoro_pinned": Recipe(kokoro_pinned),
}
