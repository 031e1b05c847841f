"""The openai and cohere clients, unmodified, against trained models: see check_pipelines in .ci/run.

$ORTGO is the binary, and $ORTGO_PIPELINE_MODELS a folder that tools/models/pipelines.py has filled.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cohere
import numpy as np
import openai
import pytest
from huggingface_hub import hf_hub_download

from tools.serve.process import ANY_PORT, Server, running

REPOSITORY, MODEL, KEY = "Xenova/all-MiniLM-L6-v2", "all-MiniLM-L6-v2", "a-key"


def models() -> Path:
    return Path(os.environ["ORTGO_PIPELINE_MODELS"])


def expected(name: str) -> Any:
    return json.loads((models() / name / "expected.json").read_text())


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    token = tmp_path_factory.mktemp("server") / "token"
    token.write_text(KEY)
    served: list[str | Path] = [f"hf:{REPOSITORY}", models() / "reranker"]
    with running(
        [os.environ["ORTGO"], "serve", *served, "--http", ANY_PORT, "--token-file", token, "--log-format", "json"]
    ) as started:
        yield started


@pytest.fixture(scope="module")
def client(server: Server) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"http://{server.addresses['http']}/v1", api_key=KEY, max_retries=0)


def test_models(client: openai.OpenAI) -> None:
    assert [model.id for model in client.models.list()] == [MODEL, "reranker"]
    assert client.models.retrieve(REPOSITORY).id == MODEL


@pytest.mark.parametrize("arguments", [{}, {"encoding_format": "float"}])
def test_embeddings(client: openai.OpenAI, arguments: dict[str, Any]) -> None:
    case = expected("minilm")
    answer = client.embeddings.create(model=REPOSITORY, input=case["texts"], extra_body={"truncate": True}, **arguments)
    np.testing.assert_allclose([item.embedding for item in answer.data], case["vectors"], atol=1e-4)
    assert answer.usage.prompt_tokens > 256


def test_dimensions(client: openai.OpenAI) -> None:
    case = expected("minilm")
    start = np.array(case["vectors"][0][:64])
    answer = client.embeddings.create(model=MODEL, input=case["texts"][0], dimensions=64)
    np.testing.assert_allclose(answer.data[0].embedding, start / np.linalg.norm(start), atol=1e-4)


def test_concurrent_requests(client: openai.OpenAI) -> None:
    def embed(text: str) -> Any:
        return client.embeddings.create(model=MODEL, input=text).data[0].embedding

    case = expected("minilm")
    with ThreadPoolExecutor(16) as clients:
        np.testing.assert_allclose([*clients.map(embed, case["texts"][:-1] * 16)], case["vectors"][:-1] * 16, atol=1e-4)


def test_errors(client: openai.OpenAI) -> None:
    with pytest.raises(openai.BadRequestError, match=r"input 1 has 302 tokens, but .* reads at most 256"):
        client.embeddings.create(model=MODEL, input=["short", "long " * 300])
    with pytest.raises(openai.NotFoundError, match=MODEL):
        client.embeddings.create(model="text-embedding-3-small", input="text")
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="another").models.list()


@pytest.mark.parametrize("version", [cohere.Client, cohere.ClientV2])
def test_rerank(server: Server, version: Any) -> None:
    case = expected("reranker")
    logits = np.array(case["scores"][:-1])
    reranker = version(api_key=KEY, base_url=f"http://{server.addresses['http']}")
    results = reranker.rerank(model="reranker", query=case["query"], documents=case["texts"][:-1], top_n=3).results
    best = np.argsort(-logits)[:3]
    assert [result.index for result in results] == [*best]
    np.testing.assert_allclose(
        [result.relevance_score for result in results], 1 / (1 + np.exp(-logits[best])), rtol=1e-3
    )


def test_embed_fills_an_empty_cache_that_python_reads(tmp_path: Path) -> None:
    case, cache = expected("minilm"), tmp_path / "cache"
    command: list[str | Path] = [
        os.environ["ORTGO"],
        "embed",
        f"hf:{REPOSITORY}",
        "--jsonl",
        "--output",
        tmp_path / "vectors.npy",
    ]
    for offline in ("0", "1"):
        environment = os.environ | {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": offline}
        subprocess.run(command, input="\n".join(map(json.dumps, case["texts"])), text=True, env=environment, check=True)
        np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), case["vectors"], atol=1e-4)
    assert (
        Path(hf_hub_download(REPOSITORY, "onnx/model.onnx", cache_dir=cache, local_files_only=True)).stat().st_size
        > 1e7
    )
