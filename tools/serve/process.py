"""`ortgo serve` as a child process."""

import json
import subprocess
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Seconds after which anything is taken to hang.
PATIENCE = 120

ANY_PORT = "127.0.0.1:0"


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    addresses: dict[str, str]  # by protocol
    certificate: Path | None = None
    token: str | None = None

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def get(self, path: str, protocol: str = "http") -> tuple[int, str]:
        """Return the status and the body, from a server without TLS."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(f"http://{self.addresses[protocol]}{path}", timeout=PATIENCE)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read().decode()


@contextmanager
def running(command: Sequence[str | Path]) -> Iterator[Server]:
    """Yield a server that logs JSON, once it is ready. At the end it gets SIGTERM, and must exit cleanly."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        addresses: dict[str, str] = {}
        log: list[str] = []
        settled = threading.Event()

        def read_log() -> None:
            for line in process.stderr or ():
                log.append(line)
                entry = json.loads(line) if line.startswith("{") else {}
                if entry.get("message") == "listening":
                    addresses[entry["protocol"]] = entry["address"]
                elif entry.get("message") == "ready":
                    settled.set()
            settled.set()

        reader = threading.Thread(target=read_log, daemon=True)
        reader.start()
        try:
            assert settled.wait(PATIENCE) and addresses and process.poll() is None, "".join(log)
            yield Server(process, addresses)
            process.terminate()
            assert process.wait(PATIENCE) == 0, "".join(log)
        finally:
            process.kill()
            reader.join()
