"""The pytest plugin of the serve check: its options, and the servers.

tritonclient and kserve define the same protobuf messages, so they cannot be in one process:

    python -m pytest -p tools.serve.fixtures --ortgo BINARY --repository FOLDER tools/serve/test_triton.py
    python -m pytest -p tools.serve.fixtures --ortgo BINARY --repository FOLDER tools/serve/test_{kserve,deploy}.py

`python -m tools.serve.models FOLDER` writes the repository.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
import trustme

from tools.serve.process import ANY_PORT, PATIENCE, Server, running

pytest.register_assert_rewrite("tools.serve.suite", "tools.serve.tensors")

MAX_BATCH = 8

Start = Callable[..., Server]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--ortgo", type=Path, required=True, help="the binary")
    parser.addoption("--repository", type=Path, required=True, help="the folder of models")


@pytest.fixture(scope="session")
def ortgo(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.option.ortgo).resolve()


@pytest.fixture(scope="session")
def repository(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.option.repository).resolve()


@pytest.fixture(scope="session")
def start(ortgo: Path) -> Iterator[Start]:
    command: list[str | Path] = [ortgo, "serve", "--http", ANY_PORT, "--grpc", ANY_PORT, "--log-format", "json"]
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(running([*command, *arguments]))


@pytest.fixture(scope="session")
def plain(start: Start, repository: Path, tmp_path_factory: pytest.TempPathFactory) -> Server:
    broken = tmp_path_factory.mktemp("plain") / "broken.onnx"
    broken.write_text("This is no model.")
    return start(repository, broken)


@pytest.fixture(scope="session")
def batching(start: Start, repository: Path) -> Server:
    """Only a full batch runs within the time that a test takes, so the number of runs does not depend on timing."""
    flags = [f"--max-batch={MAX_BATCH}", f"--max-delay={PATIENCE // 4}s", f"--timeout={PATIENCE}s"]
    return start(repository / "minilm", repository / "forest", *flags)


@pytest.fixture(scope="session")
def secure(start: Start, repository: Path, tmp_path_factory: pytest.TempPathFactory) -> Server:
    folder, authority, token = tmp_path_factory.mktemp("secure"), trustme.CA(), secrets.token_urlsafe()
    issued = authority.issue_cert("127.0.0.1")
    files = {"tls-cert": issued.cert_chain_pems[0].bytes(), "tls-key": issued.private_key_pem.bytes()}
    files["token-file"] = token.encode()
    for flag, content in files.items():
        (folder / flag).write_bytes(content)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    server = start(repository / "forest", *(f"--{flag}={folder / flag}" for flag in files))
    return replace(server, certificate=folder / "authority.pem", token=token)
