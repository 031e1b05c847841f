"""KServe's Python client against `ortgo serve`. fixtures.py says how to run it."""

import asyncio
import ssl
import threading
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

import grpc
import httpx
import pytest
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput

from tools.serve.process import PATIENCE, Server
from tools.serve.suite import REQUEST_ID, Client, Suite, Tensors
from tools.serve.tensors import datatype_of

# All threads use one loop, as grpc.aio needs.
LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever, daemon=True).start()


def wait(call: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(call, LOOP).result(PATIENCE)


class KServe(Client):
    library: Any
    # What every call takes.
    common: dict[str, Any]

    def __init__(self, binary: bool) -> None:
        self.binary = binary
        self.lacks = ("BF16",) if binary else ("BF16", "FP16")

    def request(self, model: str, inputs: Tensors, outputs: Sequence[str]) -> InferRequest:
        given = [InferInput(name, list(x.shape), datatype_of(x)) for name, x in inputs.items()]
        for tensor in given:
            tensor.set_data_from_numpy(inputs[tensor.name], self.binary)
        wanted = [RequestedOutput(name) for name in outputs]
        parameters = {"binary_data_output": self.binary}
        return InferRequest(model, given, REQUEST_ID, parameters=parameters, request_outputs=wanted)

    def answer(self, call: Coroutine[Any, Any, Any], model: str) -> Tensors:
        response = wait(call)
        assert (response.id, response.model_name) == (REQUEST_ID, model)
        return {output.name: output.as_numpy() for output in response.outputs}

    def live_and_ready(self) -> tuple[bool, bool]:
        return wait(self.library.is_server_live(**self.common)), wait(self.library.is_server_ready(**self.common))

    def model_ready(self, model: str) -> bool:
        return bool(wait(self.library.is_model_ready(model_name=model, **self.common)))

    def close(self) -> None:
        wait(self.library.close())


class REST(KServe):
    any_value = False

    def __init__(self, server: Server, binary: bool) -> None:
        super().__init__(binary)
        scheme = "https" if server.certificate else "http"
        self.common = {"base_url": f"{scheme}://{server.addresses['http']}", "headers": server.headers}
        trust = ssl.create_default_context(cafile=server.certificate) if server.certificate else False
        self.library = InferenceRESTClient(RESTConfig(protocol="v2", timeout=PATIENCE, verify=trust))

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        received: dict[str, str] = {}
        # The library adds to the headers that it is given.
        options = {**self.common, "headers": dict(self.common["headers"]), "response_headers": received}
        call = self.library.infer(data=self.request(model, inputs, outputs), model_name=model, **options)
        answer = self.answer(call, model)
        assert ("inference-header-content-length" in received) == self.binary
        return answer

    def explain(self, error: BaseException) -> tuple[str, str]:
        assert isinstance(error, httpx.HTTPStatusError), error
        return str(error.response.status_code), str(error)


class GRPC(KServe):
    def __init__(self, server: Server, binary: bool) -> None:
        super().__init__(binary)
        self.common, self.any_value = {"headers": list(server.headers.items())}, binary

        async def connect() -> Any:  # a channel belongs to the loop in which it is made
            tls = {"use_ssl": bool(server.certificate), "root_certificates": server.certificate}
            return InferenceGRPCClient(server.addresses["grpc"], timeout=PATIENCE, **tls)

        self.library = wait(connect())

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        return self.answer(self.library.infer(self.request(model, inputs, outputs), **self.common), model)

    def explain(self, error: BaseException) -> tuple[str, str]:
        assert isinstance(error, grpc.RpcError), error
        return str(error.code()), error.details()


WAYS = {
    "rest-json": partial(REST, binary=False),
    "rest-binary": partial(REST, binary=True),
    "grpc-typed": partial(GRPC, binary=False),
    "grpc-raw": partial(GRPC, binary=True),
}


@pytest.mark.parametrize("connect", WAYS.values(), ids=WAYS)
class TestKServe(Suite):
    pass
