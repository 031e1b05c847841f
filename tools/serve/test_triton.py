"""NVIDIA's tritonclient against `ortgo serve`. fixtures.py says how to run it."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import gevent.ssl
import grpc
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

from tools.serve.process import PATIENCE, Server
from tools.serve.suite import REQUEST_ID, Client, Suite, Tensors
from tools.serve.tensors import DATATYPES, datatype_of


class Triton(Client):
    library: Any
    headers: dict[str, str]

    def live_and_ready(self) -> tuple[bool, bool]:
        return self.library.is_server_live(headers=self.headers), self.library.is_server_ready(headers=self.headers)

    def model_ready(self, model: str) -> bool:
        return bool(self.library.is_model_ready(model, headers=self.headers))

    def explain(self, error: BaseException) -> tuple[str, str]:
        assert isinstance(error, InferenceServerException), error
        return error.status(), error.message()

    def close(self) -> None:
        self.library.close()


class HTTP(Triton):
    def __init__(self, server: Server, binary: bool = True, compression: str | None = None) -> None:
        self.headers, self.binary, self.compression = server.headers, binary, compression
        self.lacks, self.any_value = () if binary else ("BF16",), binary
        tls = {"ssl": True, "ssl_context_factory": lambda: gevent.ssl.create_default_context(cafile=server.certificate)}
        self.library = tritonclient.http.InferenceServerClient(
            server.addresses["http"], network_timeout=PATIENCE, **(tls if server.certificate else {})
        )

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        given = [
            tritonclient.http.InferInput(name, x.shape, datatype_of(x)).set_data_from_numpy(x, self.binary)
            for name, x in inputs.items()
        ]
        if not outputs and not self.binary:  # the library asks for binary outputs unless they are named
            outputs = [output["name"] for output in self.output_metadata(model)]
        result = self.library.infer(
            model,
            given,
            outputs=[tritonclient.http.InferRequestedOutput(name, self.binary) for name in outputs] or None,
            request_id=REQUEST_ID,
            headers=self.headers,
            request_compression_algorithm=self.compression,
            response_compression_algorithm=self.compression,
        )
        response = result.get_response()
        assert (response["id"], response["model_name"], response["model_version"]) == (REQUEST_ID, model, "1")
        assert all(("data" in output) != self.binary for output in response["outputs"])
        return {output["name"]: result.as_numpy(output["name"]) for output in response["outputs"]}

    def output_metadata(self, model: str) -> Any:
        try:
            return self.library.get_model_metadata(model, headers=self.headers)["outputs"]
        except InferenceServerException:
            return []  # the inference is to be refused too


def answer_of(result: Any, model: str) -> Tensors:
    response = result.get_response()
    assert (response.id, response.model_name, response.model_version) == (REQUEST_ID, model, "1")
    return {output.name: result.as_numpy(output.name) for output in response.outputs}


class GRPC(Triton):
    def __init__(self, server: Server, compression: str | None = None) -> None:
        self.headers, self.compression = server.headers, compression
        self.library = tritonclient.grpc.InferenceServerClient(
            server.addresses["grpc"], ssl=bool(server.certificate), root_certificates=server.certificate
        )

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        result = self.library.infer(
            model,
            [
                tritonclient.grpc.InferInput(k, x.shape, datatype_of(x)).set_data_from_numpy(x)
                for k, x in inputs.items()
            ],
            outputs=[tritonclient.grpc.InferRequestedOutput(name) for name in outputs],
            request_id=REQUEST_ID,
            headers=self.headers,
            client_timeout=PATIENCE,
            compression_algorithm=self.compression,
        )
        return answer_of(result, model)


class TypedGRPC(GRPC):
    """The library sends only raw contents, so this uses its generated messages."""

    lacks = ("FP16", "BF16")  # the protocol has no field for them

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        if server.certificate:
            credentials = grpc.ssl_channel_credentials(server.certificate.read_bytes())
            self.channel = grpc.secure_channel(server.addresses["grpc"], credentials)
        else:
            self.channel = grpc.insecure_channel(server.addresses["grpc"])

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        request = service_pb2.ModelInferRequest(model_name=model, id=REQUEST_ID, outputs=[{"name": k} for k in outputs])
        for name, x in inputs.items():
            datatype = datatype_of(x)
            field = datatype.rstrip("123468") if "INT" in datatype and x.itemsize < 8 else datatype
            contents = {f"{field.lower()}_contents": x.ravel().tolist()}
            request.inputs.add(name=name, datatype=datatype, shape=x.shape, contents=contents)
        stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)
        response = stub.ModelInfer(request, metadata=list(self.headers.items()), timeout=PATIENCE)
        return answer_of(tritonclient.grpc.InferResult(response), model)

    def explain(self, error: BaseException) -> tuple[str, str]:
        assert isinstance(error, grpc.RpcError), error
        return str(error.code()), error.details()

    def close(self) -> None:
        self.channel.close()
        super().close()


WAYS = {
    "http-binary": HTTP,
    "http-json": partial(HTTP, binary=False),
    "http-binary-gzip": partial(HTTP, compression="gzip"),
    "http-binary-deflate": partial(HTTP, compression="deflate"),
    "http-json-gzip": partial(HTTP, binary=False, compression="gzip"),
    "grpc-raw": GRPC,
    "grpc-raw-gzip": partial(GRPC, compression="gzip"),
    "grpc-raw-deflate": partial(GRPC, compression="deflate"),
    "grpc-typed": TypedGRPC,
}


@pytest.mark.parametrize("connect", WAYS.values(), ids=WAYS)
class TestTriton(Suite):
    pass


@pytest.mark.parametrize(("connect", "options"), [(HTTP, {}), (GRPC, {"as_json": True})], ids=["http", "grpc"])
def test_metadata(connect: type[HTTP | GRPC], options: dict[str, bool], plain: Server, ortgo: Path) -> None:
    def describe(tensors: Any) -> list[tuple[str, str, list[int]]]:
        return [(t["name"], t["datatype"], [int(size) for size in t["shape"]]) for t in tensors]

    version = json.loads(subprocess.check_output([ortgo, "version", "--json"]))["version"]
    with closing(connect(plain)) as client:
        library = client.library
        server = library.get_server_metadata(**options)
        assert server == {"name": "ortgo", "version": version, "extensions": ["binary_tensor_data"]}
        forest = library.get_model_metadata("forest", "1", **options)
        assert (forest["name"], forest["versions"], forest["platform"]) == ("forest", ["1"], "onnx_onnxv1")
        assert describe(forest["inputs"]) == [("X", "FP32", [-1, 64])]
        assert describe(forest["outputs"]) == [("label", "INT64", [-1]), ("probabilities", "FP32", [-1, 10])]
        for datatype in DATATYPES:
            assert library.get_model_metadata(f"identity_{datatype}", **options)["inputs"][0]["datatype"] == datatype
        assert [library.is_model_ready("forest", number) for number in "12"] == [True, False]
        index = library.get_model_repository_index(**options)
        assert {"name": "forest", "version": "1", "state": "READY"} in (index["models"] if options else index)
        with pytest.raises(InferenceServerException, match='model "forest" has no version "2"'):
            library.get_model_metadata("forest", "2")
