"""Time `ortgo embed` and /v1/embeddings: python -m tools.bench.embed race|serve --ortgo BINARY.

race   the whole process on unsorted texts, over a loaded ONNX Runtime with the Rust tokenizer on sorted batches
serve  the sentences a second that clients get who each send one at a time, over those of `ortgo embed`

The contenders take turns, and each figure is a median. The texts are seeded runs of the model's own words.
"""

import argparse
import json
import os
import random
import selectors
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from tools.serve.process import ANY_PORT, running

MAX_LENGTH = 256
SETTLE_SECONDS = 0.2  # ONNX Runtime's workers go on spinning after a run


def make_texts(tokenizer: Tokenizer, count: int, usual_words: int, spread: float) -> list[str]:
    rng = random.Random(0)
    words = [word for word in map(tokenizer.id_to_token, range(2000, 12000)) if word.isalpha()]
    lengths = (min(max(round(usual_words * rng.lognormvariate(0, spread)), 1), MAX_LENGTH - 3) for _ in range(count))
    return [" ".join(rng.choices(words, k=length)) + "." for length in lengths]


class Contest:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.folder = Path(snapshot_download(options.model, allow_patterns=["*.json", "onnx/model.onnx"]))
        self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_LENGTH)
        self.tokenizer.enable_padding()
        self.flags = [
            f"--threads={options.threads}",
            f"--max-length={MAX_LENGTH}",
            "--pooling=mean",
            "--log-format=json",
            *options.flag,
        ]

    def embed(self, texts: list[str]) -> tuple[float, float, np.ndarray]:
        """Return the seconds of the whole process, those after loading, and the vectors."""
        source, result = self.scratch / "texts.txt", self.scratch / "vectors.npy"
        source.write_text("\n".join(texts))
        start = time.perf_counter()
        command = [
            self.options.ortgo,
            "embed",
            self.folder,
            source,
            "--output",
            result,
            "--log-level=info",
            *self.flags,
        ]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
        return time.perf_counter() - start, json.loads(log.splitlines()[-1])["took"], np.load(result)

    def peer(self, session: onnxruntime.InferenceSession, texts: list[str]) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        order, parts = np.argsort([-len(text) for text in texts]), []
        for first in range(0, len(texts), self.options.peer_batch):
            batch = self.tokenizer.encode_batch_fast([texts[i] for i in order[first : first + self.options.peer_batch]])
            fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
            feed = {
                info.name: np.array([getattr(e, fields[info.name]) for e in batch]) for info in session.get_inputs()
            }
            sums = (feed["attention_mask"][:, None, :].astype(np.float32) @ session.run(None, feed)[0])[:, 0]
            parts.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
        return time.perf_counter() - start, np.concatenate(parts)[np.argsort(order)]

    def race(self) -> None:
        texts = make_texts(self.tokenizer, 1500, 30, 0.9)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.options.threads
        session = onnxruntime.InferenceSession(self.folder / "onnx/model.onnx", settings)
        self.peer(session, sorted(texts, key=len)[-self.options.peer_batch :])
        ratios = []
        for _ in range(self.options.turns):
            theirs, wanted = self.peer(session, texts)
            time.sleep(SETTLE_SECONDS)
            ours, loaded, vectors = self.embed(texts)
            ratios.append(ours / theirs)
            print(
                f"ortgo {ours:.2f} s ({loaded:.2f} after loading), "
                f"ONNX Runtime {theirs:.2f} s, difference {np.abs(vectors - wanted).max():.1e}"
            )
        print(f"time over ONNX Runtime's: {median(ratios):.2f}")

    def serve(self) -> None:
        texts = make_texts(self.tokenizer, 3000, 15, 0.4)
        shares = []
        with running(
            [self.options.ortgo, "serve", self.folder, "--http", ANY_PORT, *self.flags, *self.options.serve_flag]
        ) as server:
            send(server.addresses["http"], texts[:200], self.options.clients)
            for _ in range(self.options.turns):
                served = send(server.addresses["http"], texts, self.options.clients)
                whole, loaded, _vectors = self.embed(texts)
                shares.append((whole / served, loaded / served))
                print(
                    f"sentences a second: served {len(texts) / served:.0f}, "
                    f"embed {len(texts) / whole:.0f} ({len(texts) / loaded:.0f} after loading)"
                )
        of_whole, of_loaded = map(median, zip(*shares, strict=True))
        print(f"share of embed's throughput: {of_whole:.2f} ({of_loaded:.2f} after loading)")


def send(address: str, texts: list[str], clients: int) -> float:
    """Return the seconds for all texts. The clients are bare sockets, since they share the cores with the server."""
    host, port = address.rsplit(":", 1)
    bodies = [json.dumps({"input": text, "encoding_format": "base64"}).encode() for text in texts]
    start = time.perf_counter()
    with selectors.DefaultSelector() as selector:

        def ask(client: socket.socket) -> None:
            body = bodies.pop()
            client.sendall(
                b"POST /v1/embeddings HTTP/1.1\r\nHost: ortgo\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )

        sockets = [socket.create_connection((host, int(port))) for _ in range(clients)]
        for client in sockets:
            selector.register(client, selectors.EVENT_READ, (client, bytearray()))
            ask(client)
        while selector.get_map():
            for key, _ in selector.select():
                client, answer = key.data
                received = client.recv(1 << 16)
                answer += received
                assert received and answer.startswith(b"HTTP/1.1 200"), answer
                if not answer.endswith(b"}}"):
                    continue
                answer.clear()
                if bodies:
                    ask(client)
                else:
                    selector.unregister(client)
                    client.close()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contest", choices=["race", "serve"])
    parser.add_argument("--ortgo", required=True, help="the binary")
    parser.add_argument("--flag", action="append", default=[], help="one more for ortgo, as in --flag=--precision=tf32")
    parser.add_argument("--serve-flag", action="append", default=[], help="one more for the server alone")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument(
        "--peer-batch",
        type=int,
        default=32,
        help="texts in a batch of ONNX Runtime's; the default is sentence-transformers'",
    )
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        getattr(Contest(options, Path(scratch)), options.contest)()


if __name__ == "__main__":
    main()
