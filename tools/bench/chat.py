"""Time a language model from text to text beside onnxruntime-genai: chat.py ORTGO FOLDER.

FOLDER comes from that package's builder, as with `python -m tools.models.chat genai-int4 FOLDER`.
"""

import argparse
import json
import statistics
import subprocess
import time
from typing import Any

import onnxruntime_genai as og


def ortgo_report(args: argparse.Namespace) -> Any:
    sizes = ["--prompt-tokens", args.prompt_tokens, "--new-tokens", args.new_tokens, "--threads", args.threads]
    command = [args.ortgo, "bench", args.folder, "--json", "--concurrency", 1, "--duration", "1ms", *sizes]
    return json.loads(subprocess.run([*map(str, command)], check=True, capture_output=True).stdout)


def peer_ms(model: Any, tokenizer: Any, prompt: str, new_tokens: int) -> tuple[float, float]:
    """Return the time to the first token, and that of each later one."""
    start, times = time.perf_counter(), []
    tokens, stream = tokenizer.encode(prompt), tokenizer.create_stream()
    settings = og.GeneratorParams(model)
    length = len(tokens) + new_tokens + 2
    settings.set_search_options(do_sample=False, min_length=length, max_length=length)
    generator = og.Generator(model, settings)
    generator.append_tokens(tokens)
    for _ in range(new_tokens + 1):
        generator.generate_next_token()
        stream.decode(generator.get_next_tokens()[0])
        times.append(time.perf_counter())
    return 1000 * (times[0] - start), 1000 * (times[-1] - times[0]) / new_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ortgo")
    parser.add_argument("folder")
    for name, default in (("prompt-tokens", 512), ("new-tokens", 64), ("threads", 2), ("rounds", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    config = og.Config(args.folder)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": args.threads}}}}))
    model = og.Model(config)
    tokenizer = og.Tokenizer(model)
    rounds: list[tuple[float, ...]] = []
    for _ in range(args.rounds):
        report = ortgo_report(args)
        row = report["by_concurrency"][0]
        if not rounds:
            peer_ms(model, tokenizer, report["prompt"], 1)
        peer = peer_ms(model, tokenizer, report["prompt"], args.new_tokens)
        rounds.append((row["first_token_ms"], 1000 / row["decode_tokens_per_second"], *peer))
        time.sleep(0.3)  # ONNX Runtime's threads spin for a while
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for what, ours, theirs in zip(("first token", "later tokens"), times[:2], times[2:], strict=True):
        print(f"{what:13} ortgo {ours:8.2f} ms  onnxruntime-genai {theirs:8.2f} ms  ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
