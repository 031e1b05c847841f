"""The files in deploy/, as far as they can be tested without a cluster. fixtures.py says how to run it."""

import json
import re
import time
from pathlib import Path
from typing import Any

import pytest
import yaml

from tools.cases.case import MODEL
from tools.serve.process import ANY_PORT, PATIENCE, Server, running
from tools.serve.schema import faults
from tools.serve.suite import examples
from tools.serve.test_kserve import GRPC, REST

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
STORAGE = "/mnt/models"
PROBES = ["startupProbe", "livenessProbe", "readinessProbe"]


def load(name: str) -> Any:
    return yaml.safe_load((DEPLOY / f"{name}.yaml").read_text())


RUNTIME = load("runtime")
(CONTAINER,) = RUNTIME["spec"]["containers"]


def flag(name: str) -> str:
    return str(next(arg for arg in CONTAINER["args"] if arg.startswith(f"--{name}=")).partition("=")[2])


def port(protocol: str) -> int:
    host, _, number = flag(protocol).partition(":")
    assert host == "", "a pod must listen on every interface"
    return int(number)


def seconds(name: str) -> int:
    return int(flag(name).removesuffix("s"))


def redirected(args: list[str], storage: Path) -> list[str]:
    """Return a container's arguments as KServe fills them in, for another folder and for loopback."""
    args = [re.sub(r"^(--http|--grpc)=:\d+$", rf"\1={ANY_PORT}", arg) for arg in args]
    assert {f"--http={ANY_PORT}", f"--grpc={ANY_PORT}"} <= set(args)
    return [str(storage) if arg == STORAGE else arg.replace("{{.Name}}", "digits") for arg in args]


def probe(server: Server, name: str) -> bool:
    request = CONTAINER[name]["httpGet"]
    assert request["port"] == port("http")
    return 200 <= server.get(request["path"])[0] < 400


@pytest.mark.parametrize("name", sorted(path.stem for path in DEPLOY.glob("*.yaml")))
def test_schema(name: str) -> None:
    assert faults(load(name)) == []


@pytest.mark.parametrize(
    ("name", "right", "wrong", "fault"),
    [
        ("runtime", "protocolVersions:", "protocolVersion:", "spec.protocolVersion is unknown"),
        ("runtime", "periodSeconds: 10", "period_seconds: 10", "livenessProbe.period_seconds is unknown"),
        ("runtime", "live, port: 8080", "live", "livenessProbe.httpGet.port is missing"),
        ("runtime", 'scrape: "true"', "scrape: true", "prometheus.io/scrape is not of type str"),
        ("runtime", "[v2, grpc-v2]", "v2", "spec.protocolVersions is not a list"),
        ("service-standard", "storageUri:", "storageURI:", "predictor.model.storageURI is unknown"),
        ("service-standard", "minReplicas: 2", 'minReplicas: "2"', "predictor.minReplicas is not of type int"),
        ("service-knative", "{name: onnx}", "onnx", "model.modelFormat is not a map"),
        ("service-knative", "  predictor:", "  transformer:", "spec.predictor is missing"),
    ],
)
def test_schema_is_strict(name: str, right: str, wrong: str, fault: str) -> None:
    spoiled = yaml.safe_load((DEPLOY / f"{name}.yaml").read_text().replace(right, wrong))
    assert any(found.endswith(fault) for found in faults(spoiled))


@pytest.mark.parametrize(
    ("mode", "grace", "protocols"),
    [("standard", "terminationGracePeriodSeconds", ["http", "grpc"]), ("knative", "timeout", ["http"])],
)
def test_service_fits_runtime(mode: str, grace: str, protocols: list[str]) -> None:
    predictor = load(f"service-{mode}")["spec"]["predictor"]
    model = predictor["model"]
    assert model["runtime"] == RUNTIME["metadata"]["name"]
    assert model["protocolVersion"] in RUNTIME["spec"]["protocolVersions"]
    assert model["modelFormat"]["name"] in [each["name"] for each in RUNTIME["spec"]["supportedModelFormats"]]
    assert [each["containerPort"] for each in model["ports"]] == [port(protocol) for protocol in protocols]
    assert predictor[grace] > seconds("drain-delay") + 2 * seconds("timeout") + 2


@pytest.mark.parametrize("layout", ["any-name.onnx", MODEL, f"3/{MODEL}"])
def test_runtime_serves(ortgo: Path, repository: Path, tmp_path: Path, layout: str) -> None:
    (tmp_path / layout).parent.mkdir(exist_ok=True)
    (tmp_path / layout).symlink_to(repository / "forest" / MODEL)
    example = examples(repository / "forest")[0]
    # A service's arguments come after the runtime's, and overrule them.
    with running([ortgo, *redirected(CONTAINER["args"], tmp_path), "--drain-delay=0s"]) as server:
        assert all(probe(server, name) for name in PROBES)
        # Knative moves this probe to the port that it routes.
        assert server.get(CONTAINER["livenessProbe"]["httpGet"]["path"], "grpc")[0] == 200
        for client in (REST(server, binary=False), GRPC(server, binary=True)):
            example.check(client.infer("digits", example.inputs))
            client.close()
        annotations = RUNTIME["spec"]["annotations"]
        for prefix in ("prometheus.io", "prometheus.kserve.io"):
            assert annotations[f"{prefix}/port"] == str(port("http"))
            assert 'ortgo_requests_total{model="digits"' in server.get(annotations[f"{prefix}/path"])[1]


def test_runtime_drains(ortgo: Path, repository: Path) -> None:
    with running([ortgo, *redirected(CONTAINER["args"], repository / "forest")]) as server:
        server.process.terminate()
        while probe(server, "readinessProbe"):
            time.sleep(0.01)
        assert probe(server, "livenessProbe")
        assert server.get("/v2/models/digits")[0] == 200
        assert server.process.wait(PATIENCE) == 0


def test_image_command(ortgo: Path, repository: Path) -> None:
    (command,) = re.findall(r"^CMD (.*)$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    with running([ortgo, *redirected(json.loads(command), repository)]) as server:
        assert server.get("/v2/models/forest/ready")[0] == 200
