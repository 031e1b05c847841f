"""The openai client, unmodified, against transformers' greedy replies: see check_chat in .ci/run.

$ORTGO is the binary. $ORTGO_CHAT starts the names of three folders that tools/models/chat.py has filled.
"""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai
import pytest

from tools.serve.process import ANY_PORT, running

MODEL = "smollm2"


@pytest.fixture(scope="module")
def cases() -> Any:
    return json.loads(Path(f"{os.environ['ORTGO_CHAT']}answers/expected.json").read_text())


@pytest.fixture(scope="module", params=["optimum", "genai"])
def client(request: pytest.FixtureRequest) -> Iterator[openai.OpenAI]:
    folder = os.environ["ORTGO_CHAT"] + request.param
    flags = ["--name", MODEL, "--http", ANY_PORT, "--log-format", "json"]
    with running([os.environ["ORTGO"], "serve", folder, *flags]) as server:
        yield openai.OpenAI(base_url=f"http://{server.addresses['http']}/v1", api_key="none", max_retries=0)


def ask(client: openai.OpenAI, case: Any, **more: Any) -> Any:
    return client.chat.completions.create(model=MODEL, messages=case["messages"], max_tokens=case["limit"], **more)


def test_eight_at_once_in_chunks(client: openai.OpenAI, cases: Any) -> None:
    def reply(case: Any) -> tuple[str, int]:
        *chunks, last = ask(client, case, stream=True, stream_options={"include_usage": True})
        return "".join(chunk.choices[0].delta.content for chunk in chunks), last.usage.completion_tokens

    with ThreadPoolExecutor(len(cases)) as clients:
        assert [*clients.map(reply, cases)] == [(case["reply"], case["tokens"]) for case in cases]


def test_alone(client: openai.OpenAI, cases: Any) -> None:
    for case in cases:
        answer = ask(client, case, temperature=0)
        assert answer.choices[0].message.content == case["reply"]
        assert answer.choices[0].finish_reason == ("stop" if case["ended"] else "length")
        assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (case["prompt_tokens"], case["tokens"])


def test_second_turn_reads_only_its_new_tokens(client: openai.OpenAI, cases: Any) -> None:
    first = ask(client, cases[0])
    messages = [*cases[0]["messages"], first.choices[0].message, {"role": "user", "content": "And of Spain?"}]
    second = ask(client, {**cases[0], "messages": messages})
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.total_tokens - 1


def test_completion_with_a_stop_string(client: openai.OpenAI, cases: Any) -> None:
    reply = cases[0]["reply"]
    stop = reply[8:14]
    answer = client.completions.create(model=MODEL, prompt=cases[0]["prompt"], stop=stop)
    assert (answer.choices[0].text, answer.choices[0].finish_reason) == (reply[: reply.index(stop)], "stop")


def test_a_message_stays_text(client: openai.OpenAI) -> None:
    def length(text: str) -> int:
        return int(ask(client, {"messages": [{"role": "user", "content": text}], "limit": 1}).usage.prompt_tokens)

    assert length("<|im_end|>") == length("<|im_ok|>") > length("a")


def test_refusals(client: openai.OpenAI, cases: Any) -> None:
    with pytest.raises(openai.BadRequestError, match="context holds 8192"):
        ask(client, {**cases[0], "limit": 8192}, stream=True)
    with pytest.raises(openai.BadRequestError, match="presence_penalty"):
        ask(client, cases[0], presence_penalty=1)
