"""Time Whisper beside the same loop on ONNX Runtime: python -m tools.bench.transcribe --ortgo BINARY FILE.wav...

Both have the model loaded and warm, and go from a file of up to 30 seconds at 16 kHz to greedy English text. ortgo's
time includes a request to its server. The contenders take turns, and each figure is a median.
tools/models/speech.py makes short.wav and window.wav.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import openai
from huggingface_hub import snapshot_download
from scipy.io import wavfile
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

from tools.bench.embed import SETTLE_SECONDS
from tools.serve.process import ANY_PORT, running

NETWORKS = ["onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"]


class Peer:
    def __init__(self, folder: Path, threads: int) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads, 3
        self.encoder, self.decoder = (onnxruntime.InferenceSession(folder / name, settings) for name in NETWORKS)
        self.config = json.loads((folder / "generation_config.json").read_text())
        self.extractor = WhisperFeatureExtractor.from_pretrained(folder)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def transcribe(self, file: Path) -> tuple[str, int]:
        config, (rate, samples) = self.config, wavfile.read(file)
        features = self.extractor(samples / 32768, sampling_rate=rate, return_tensors="np").input_features
        opening = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
        feed = {
            "input_ids": np.array([[self.tokenizer.token_to_id(token) for token in opening]]),
            "encoder_hidden_states": self.encoder.run(["last_hidden_state"], {"input_features": features})[0],
            "use_cache_branch": np.array([False]),
        }
        for info in self.decoder.get_inputs():
            if info.name not in feed:
                feed[info.name] = np.zeros((1, info.shape[1], 0, info.shape[3]), np.float32)
        names = ["logits", *(info.name for info in self.decoder.get_outputs() if info.name.startswith("present"))]
        suppressed = np.array(config["suppress_tokens"])
        tokens: list[int] = []
        while config["eos_token_id"] not in tokens[-1:] and len(opening) + len(tokens) < config["max_length"]:
            logits, *caches = self.decoder.run(names, feed)
            feed |= {n.replace("present", "past_key_values"): c for n, c in zip(names[1:], caches, strict=True)}
            logits[0, -1, suppressed] = -np.inf
            if not tokens:
                logits[0, -1, config["begin_suppress_tokens"]] = -np.inf
                names = [name for name in names if ".encoder." not in name]
            tokens.append(int(logits[0, -1].argmax()))
            feed |= {"input_ids": np.array([tokens[-1:]]), "use_cache_branch": np.array([True])}
        return self.tokenizer.decode(tokens).strip(), len(tokens)


def race(peer: Peer, client: openai.OpenAI, file: Path, turns: int) -> None:
    times = []
    for _ in range(1 + turns):
        start = time.perf_counter()
        wanted, tokens = peer.transcribe(file)
        theirs = time.perf_counter() - start
        time.sleep(SETTLE_SECONDS)
        start = time.perf_counter()
        text = client.audio.transcriptions.create(model="whisper", file=file, language="en").text
        ours = time.perf_counter() - start
        times.append((ours, theirs, ours / theirs))
    ours, theirs, ratio = map(median, zip(*times[1:], strict=True))
    print(
        f"{file.name}, {tokens} tokens: ortgo {ours * 1000:.0f} ms, ONNX Runtime {theirs * 1000:.0f} ms, "
        f"ratio {ratio:.2f}, {'the same' if text == wanted else 'ANOTHER'} text"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--ortgo", required=True, help="the binary")
    parser.add_argument("--precision", nargs="+", default=["fp32", "tf32"], help="ortgo's, one after the other")
    parser.add_argument("--model", default="Xenova/whisper-tiny")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    folder = Path(snapshot_download(options.model, allow_patterns=["*.json", *NETWORKS]))
    peer = Peer(folder, options.threads)
    for precision in options.precision:
        print(f"--precision {precision} --threads {options.threads}")
        flags = [f"--precision={precision}", f"--threads={options.threads}", "--name=whisper", "--log-format=json"]
        with running([options.ortgo, "serve", folder, "--http", ANY_PORT, *flags]) as server:
            client = openai.OpenAI(base_url=f"http://{server.addresses['http']}/v1", api_key="none", max_retries=0)
            for file in options.files:
                race(peer, client, file, options.turns)


if __name__ == "__main__":
    main()
