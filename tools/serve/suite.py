"""What every client must get from the server. A client's own module derives its tests from Suite."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import grpc
import numpy as np
import onnx
import pytest

from tools.cases.case import MODEL, Array, data_sets, read
from tools.serve.fixtures import MAX_BATCH
from tools.serve.process import Server
from tools.serve.tensors import DATATYPES, assert_identical, beyond_json, extremes

Tensors = dict[str, Array]

TRAINED = ["minilm", "forest"]
REQUEST_ID = "request-1"

# A status in HTTP, and in gRPC.
Status = tuple[int, grpc.StatusCode]
INVALID = (400, grpc.StatusCode.INVALID_ARGUMENT)
UNAUTHENTICATED = (401, grpc.StatusCode.UNAUTHENTICATED)
NOT_FOUND = (404, grpc.StatusCode.NOT_FOUND)
UNAVAILABLE = (503, grpc.StatusCode.UNAVAILABLE)


class Client(ABC):
    """One way to use a client library."""

    # What the library, used in this way, cannot send or cannot read.
    lacks: Sequence[str] = ()
    any_value = True

    @abstractmethod
    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        """Send REQUEST_ID, and check that it comes back. Without outputs, ask for all."""

    @abstractmethod
    def live_and_ready(self) -> tuple[bool, bool]: ...

    @abstractmethod
    def model_ready(self, model: str) -> bool: ...

    @abstractmethod
    def explain(self, error: BaseException) -> tuple[str, str]:
        """Return the status and the message in the library's exception."""

    @abstractmethod
    def close(self) -> None: ...


Connect = Callable[[Server], Client]


@dataclass(frozen=True)
class Example:
    """Inputs, and ONNX Runtime's answer."""

    inputs: Tensors
    outputs: Tensors

    def row(self, index: int) -> "Example":
        def pick(tensors: Tensors) -> Tensors:
            return {name: array[[index % len(array)]] for name, array in tensors.items()}

        return Example(pick(self.inputs), pick(self.outputs))

    def check(self, answer: Tensors) -> None:
        assert list(answer) == list(self.outputs)
        for name, want in self.outputs.items():
            atol = 1e-4 * np.abs(want).max() if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(answer[name], want, rtol=0, atol=atol, strict=True, err_msg=name)


@cache
def graph_of(case: Path) -> onnx.GraphProto:
    return onnx.load(case / MODEL).graph


def examples(case: Path) -> list[Example]:
    def named(folder: Path, kind: str) -> Tensors:
        return dict(zip((info.name for info in getattr(graph_of(case), kind)), read(folder, kind), strict=True))

    assert data_sets(case), f"{case} has no data"
    return [Example(named(folder, "input"), named(folder, "output")) for folder in data_sets(case)]


def assert_refused(client: Client, model: str, inputs: Tensors, status: Status, message: str) -> None:
    with pytest.raises(Exception) as caught:
        client.infer(model, inputs)
    got_status, got_message = client.explain(caught.value)
    assert got_status in map(str, status)
    assert message in got_message


def runs_of(server: Server, model: str) -> int:
    found = re.search(rf'^ortgo_run_requests_count{{model="{model}".* (\d+)$', server.get("/metrics")[1], re.MULTILINE)
    return int(found[1]) if found else 0


class Suite:
    """A subclass has a fixture connect, which is a Connect."""

    @pytest.fixture
    def client(self, connect: Connect, plain: Server) -> Iterator[Client]:
        with closing(connect(plain)) as client:
            yield client

    @pytest.fixture
    def digits(self, repository: Path) -> Example:
        return examples(repository / "forest")[0]

    def test_health(self, client: Client) -> None:
        assert client.live_and_ready() == (True, True)
        assert [client.model_ready(model) for model in (*TRAINED, "broken", "absent")] == [True, True, False, False]

    @pytest.mark.parametrize("model", TRAINED)
    def test_answers(self, client: Client, repository: Path, model: str) -> None:
        for example in examples(repository / model):
            example.check(client.infer(model, example.inputs))

    @pytest.mark.parametrize("names", [["probabilities"], ["probabilities", "label"]], ids="+".join)
    def test_chosen_outputs(self, client: Client, digits: Example, names: list[str]) -> None:
        chosen = replace(digits, outputs={name: digits.outputs[name] for name in names})
        chosen.check(client.infer("forest", digits.inputs, names))

    @pytest.mark.parametrize("shape", [(2, 3), (), (0,), (2, 0, 3)], ids=str)
    def test_data_types(self, client: Client, shape: tuple[int, ...]) -> None:
        for datatype in DATATYPES.keys() - set(client.lacks):
            x = np.resize(extremes(datatype), shape)
            assert_identical(client.infer(f"identity_{datatype}", {"x": x})["y"], x)

    def test_values_that_json_lacks(self, client: Client) -> None:
        if not client.any_value:
            pytest.skip("the library sends these as JSON, or decodes them as text")
        for datatype in {"FP16", "BF16", "FP32", "FP64", "BYTES"} - set(client.lacks):
            x = beyond_json(datatype)
            assert_identical(client.infer(f"identity_{datatype}", {"x": x})["y"], x)

    def test_errors(self, client: Client, digits: Example) -> None:
        x = digits.inputs["X"][:2]
        assert_refused(client, "absent", {"X": x}, NOT_FOUND, 'there is no model "absent"')
        assert_refused(client, "broken", {"X": x}, UNAVAILABLE, 'model "broken" did not load')
        assert_refused(client, "forest", {"X": x[:, :63]}, INVALID, 'input "X" is FP32[2 63], but the model takes FP32')
        assert_refused(client, "forest", {"X": x.astype(np.int32)}, INVALID, 'input "X" is INT32[2 64]')
        assert_refused(client, "forest", {"Y": x}, INVALID, 'the model has no input "Y"')
        digits.check(client.infer("forest", digits.inputs))

    def test_tls_and_token(self, connect: Connect, secure: Server, digits: Example) -> None:
        with closing(connect(secure)) as client:
            digits.check(client.infer("forest", digits.inputs))
        for token in (None, "another"):
            with closing(connect(replace(secure, token=token))) as client:
                assert_refused(client, "forest", digits.inputs, UNAUTHENTICATED, "needs its token")
                assert client.live_and_ready() == (True, True)

    @pytest.mark.parametrize("model", TRAINED)
    def test_batches(self, connect: Connect, batching: Server, repository: Path, model: str) -> None:
        """Requests of several shapes arrive at once, and a bad one among them."""
        sources = examples(repository / model)
        rows = [source.row(index) for index in range(MAX_BATCH) for source in sources]

        def ask(row: Example) -> None:
            with closing(connect(batching)) as client:
                if row is rows[-1]:
                    assert_refused(client, model, {k: v[None] for k, v in row.inputs.items()}, INVALID, "model takes")
                row.check(client.infer(model, row.inputs))

        before = runs_of(batching, model)
        with ThreadPoolExecutor(len(rows)) as threads:
            list(threads.map(ask, rows))
        assert runs_of(batching, model) - before == len(sources)
