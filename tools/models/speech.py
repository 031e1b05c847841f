"""Make recordings, and write transformers' answers for whisper-tiny and flan-t5-small: speech.py FOLDER.

FOLDER gets both models as optimum exports them, the WAV files, and expected.json for tools/serve/test_speech.py.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.io import wavfile
from scipy.signal import resample_poly

from tools.models.trained.speech import PIPER, VOICE, WHISPER

T5 = "google/flan-t5-small"
RATE = 16000
SHORT = "The harbour was closed for two days after the storm. Good morning."
GERMAN = "Guten Morgen. Ich wohne in Berlin und ich habe heute keine Zeit, denn ich muss nach Hause gehen."
LONG = (
    "When the ferry came back on the third day, half of the town was waiting on the pier. The baker had run out of flour, "
    "and the doctor wanted his letters. Nobody knew what had become of the fishing boats. The captain said that he had seen "
    "seven of them in a bay to the north, and that all the men were well. Then the church bell began to ring. "
    "Children ran up the hill to tell their mothers, and the old men went back to their cards. By evening the wind had dropped, "
    "and one could see the lights of the island again. The boats came home a little after midnight, one behind the other. "
    "They had caught nothing at all, but there was a dance in the school, and it went on until the morning."
)
PROMPTS = [
    "Translate to German: My name is Arthur, and I live near the harbour.",
    "Answer step by step. A baker has 23 loaves and sells 20. How many are left?",
    f"Summarize: {LONG}",
    "Write a story about a fox.",
]
CASES: list[tuple[str, dict[str, Any]]] = [
    ("short", {}),
    ("short", {"timestamps": True}),
    ("short", {"prompt": "The Harbour of Ærø.", "language": "en"}),
    ("german", {}),
    ("german", {"language": "de", "translate": True}),
    ("long", {"timestamps": True}),
]


def record(folder: Path) -> None:
    """Piper's English voice also reads German, if it is given the sounds."""
    voice = PiperVoice.load(hf_hub_download(PIPER, VOICE), hf_hub_download(PIPER, f"{VOICE}.json"))
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for name, text, language in (("short", SHORT, "en-us"), ("long", LONG, "en-us"), ("german", GERMAN, "de")):
        voice.config.espeak_voice = language
        pause = np.zeros(voice.config.sample_rate // 3, np.float32)
        sound = 0.8 * np.concatenate([part for said in voice.synthesize(text, steady) for part in (said.audio_float_array, pause)])
        wavfile.write(folder / f"{name}.wav", RATE, (resample_poly(sound, RATE, voice.config.sample_rate) * 32767).astype(np.int16))
        if name == "short":
            wavfile.write(folder / "stereo.wav", 44100, np.stack([resample_poly(sound, 44100, voice.config.sample_rate)] * 2, 1))


def transcripts(folder: Path) -> list[dict[str, Any]]:
    processor = transformers.AutoProcessor.from_pretrained(WHISPER)
    network: Any = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    answers = []
    for name, options in CASES:
        sound = wavfile.read(folder / f"{name}.wav")[1].astype(np.float32) / 32768
        whole = {"truncation": False, "padding": "longest"} if len(sound) > 30 * RATE else {}
        features = processor(sound, sampling_rate=RATE, return_tensors="pt", **whole).input_features
        output = network.generate(
            features,
            language=options.get("language"),
            task="translate" if options.get("translate") else "transcribe",
            prompt_ids=processor.get_prompt_ids(options["prompt"], "pt") if "prompt" in options else None,
            return_timestamps=options.get("timestamps", False),
            return_segments=True,
        )
        segments = [{key: segment[key].tolist() for key in ("start", "end", "tokens")} for segment in output["segments"][0]]
        text = processor.decode(output["sequences"][0], skip_special_tokens=True).strip()
        answers.append({"file": f"{name}.wav", "options": options, "text": text, "segments": segments})
    return answers


def replies() -> list[dict[str, Any]]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(T5)
    network: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    outputs = [network.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=40)[0] for prompt in PROMPTS]
    return [
        {"prompt": prompt, "text": tokenizer.decode(output, skip_special_tokens=True), "tokens": len(output) - 1}
        for prompt, output in zip(PROMPTS, outputs, strict=True)
    ]


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    record(folder)
    (folder / "expected.json").write_text(json.dumps({"transcripts": transcripts(folder), "replies": replies()}))


if __name__ == "__main__":
    main()
