"""Whisper and T5 against transformers, through the unmodified openai client: see check_speech in .ci/run.

$ORTGO is the binary. tools/models/speech.py has filled $ORTGO_SPEECH, and tools/models/seq2seq.py $ORTGO_EXPORTS.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai
import pytest

from tools.serve.process import ANY_PORT, running

PUBLISHED = "Xenova/whisper-tiny"
WHISPERS, T5S = ["whisper", "whisper-unmerged"], ["t5", "t5-unmerged"]


def speech(file: str) -> Path:
    return Path(os.environ["ORTGO_SPEECH"]) / file


def expected(kind: str) -> Any:
    return json.loads(speech("expected.json").read_text())[kind]


def exported(name: str) -> Path:
    return Path(os.environ["ORTGO_EXPORTS"]) / name


@pytest.fixture(scope="module")
def client() -> Iterator[openai.OpenAI]:
    models: list[str | Path] = [f"hf:{PUBLISHED}", *map(exported, WHISPERS + T5S)]
    flags = ["--http", ANY_PORT, "--log-format", "json", "--timeout", "2m"]
    with running([os.environ["ORTGO"], "serve", *models, *flags]) as server:
        yield openai.OpenAI(base_url=f"http://{server.addresses['http']}/v1", api_key="none", max_retries=0)


@pytest.mark.parametrize("model", [PUBLISHED, *WHISPERS])
def test_transcripts(client: openai.OpenAI, model: str) -> None:
    def check(case: dict[str, Any]) -> None:
        options, audio = dict(case["options"]), client.audio
        route = audio.translations if options.pop("translate", False) else audio.transcriptions
        timed = options.pop("timestamps", False)
        if timed and model == PUBLISHED:
            return  # its configuration lets a window's first segment start at 0.02 s at most, and OpenAI's at 1 s
        form = "verbose_json" if timed else "json"
        answer = route.create(model=model, file=speech(case["file"]), response_format=form, **options)
        assert answer.text == case["text"]
        if timed:
            wanted = [(round(s["start"], 3), round(s["end"], 3), s["tokens"]) for s in case["segments"]]
            assert [(s.start, s.end, s.tokens) for s in answer.segments] == wanted

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, expected("transcripts")))


def test_language_and_refusals(client: openai.OpenAI) -> None:
    create = client.audio.transcriptions.create
    assert create(model="whisper", file=speech("german.wav"), response_format="verbose_json").language == "german"
    for refused in ({"timestamp_granularities": ["word"]}, {"stream": True}, {"chunking_strategy": "auto"}):
        with pytest.raises(openai.BadRequestError, match=next(iter(refused))):
            create(model="whisper", file=speech("short.wav"), response_format="verbose_json", **refused)


@pytest.mark.parametrize("model", [f"hf:{PUBLISHED}", f"hf:{PUBLISHED}/onnx/encoder_model_quantized.onnx"])
def test_command_on_a_pipe(model: str) -> None:
    """espeak-ng writes 22,050 samples a second, and no length."""
    spoken = subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "160", "--stdout", "Good morning to you."])
    heard = subprocess.check_output([os.environ["ORTGO"], "transcribe", model, "-"], input=spoken)
    assert heard.lower().startswith(b"good morning")


@pytest.mark.parametrize("model", T5S)
def test_replies(client: openai.OpenAI, model: str) -> None:
    for case in expected("replies"):
        completion = client.completions.create(model=model, prompt=case["prompt"], max_tokens=40, temperature=0)
        assert (completion.choices[0].text, completion.usage.completion_tokens) == (case["text"], case["tokens"])
        messages = [{"role": "user", "content": case["prompt"]}]
        chunks = client.chat.completions.create(model=model, messages=messages, max_tokens=40, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == case["text"]


def test_chat_command() -> None:
    case = expected("replies")[0]
    command: list[str | Path] = [os.environ["ORTGO"], "chat", exported("t5"), "--prompt", case["prompt"]]
    assert subprocess.check_output(command, text=True).strip() == case["text"]
