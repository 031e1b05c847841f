"""Make recordings, and write transformers' answers for whisper-tiny and flan-t5-small: speech.py FOLDER.

FOLDER gets the WAV files, which espeak-ng speaks, and expected.json for tools/serve/test_speech.py.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from scipy.io import wavfile
from scipy.signal import resample_poly

WHISPER, T5 = "openai/whisper-tiny", "google/flan-t5-small"
RATE = 16000
SHORT = "The harbour was closed for two days after the storm. Good morning."
GERMAN = "Guten Morgen. Ich wohne in Berlin und ich habe heute keine Zeit, denn ich muss nach Hause gehen."
LONG = (
    "When the ferry came back on the third day, half of the town was waiting on the pier. The baker had run out of "
    "flour, and the doctor wanted his letters. Nobody knew what had become of the fishing boats. The captain said "
    "that he had seen seven of them in a bay to the north, and that all the men were well. Then the church bell "
    "began to ring. Children ran up the hill to tell their mothers, and the old men went back to their cards. By "
    "evening the wind had dropped, and one could see the lights of the island again. The boats came home a little "
    "after midnight, one behind the other. They had caught nothing at all, but there was a dance in the school, and "
    "it went on until the morning."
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
    ("german", {"translate": True}),
    ("window", {}),
    ("long", {"timestamps": True}),
]


def record(folder: Path) -> None:
    """The references hear files at the model's rate, so that no resampler stands between the implementations."""
    for name, text, voice in (("short", SHORT, "en-us"), ("long", LONG, "en-us"), ("german", GERMAN, "de")):
        spoken = folder / f"{name}-as-spoken.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-s", "160", "-w", spoken, text], check=True)
        rate, sound = wavfile.read(spoken)
        resampled = resample_poly(0.8 * sound, RATE, rate).astype(np.int16)
        wavfile.write(folder / f"{name}.wav", RATE, resampled)
        if name == "long":
            wavfile.write(folder / "window.wav", RATE, resampled[: 29 * RATE])


def transcripts(folder: Path) -> list[dict[str, Any]]:
    processor: Any = transformers.AutoProcessor.from_pretrained(WHISPER)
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
        segments = [
            {key: segment[key].tolist() for key in ("start", "end", "tokens")} for segment in output["segments"][0]
        ]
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
