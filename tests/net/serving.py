"""Starts `engine serve` on a free loopback port and talks to it with the standard library."""

import contextlib
import functools
import http.client
import json
import os
import re
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import lib

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
# Only ends a test that would otherwise never end.
HANG_SECONDS = int(os.environ.get("HANG_SECONDS", "300"))
ENGINES = {"": lib.ENGINE, "_sanitized": lib.HOSTED_ENGINE}

T = TypeVar("T")


@functools.cache
def generated_model() -> Path:
    path = lib.TEMP / "Tiny-Model.gguf"
    lib.run(lib.TOOLS / "make_model", "llama", path)
    return path


def gate(name: str) -> Path:
    """A template file whose reader waits for the test, which holds the server in its loading."""
    path = lib.TEMP / name
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    return path


def until(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + HANG_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came about"
        time.sleep(0.005)
    return result


def is_unanswered(peer: socket.socket) -> bool:
    return not select.select([peer], [], [], 0)[0]


def strict_json(text: bytes) -> Any:
    def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        assert len(dict(pairs)) == len(pairs), f"a repeated key in {pairs}"
        return dict(pairs)

    def no_constant(name: str) -> None:
        raise AssertionError(f"{name} is not JSON")

    return json.loads(text.decode(), object_pairs_hook=no_repeats, parse_constant=no_constant)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, peer: socket.socket, method: str = "POST") -> "Reply":
        response = http.client.HTTPResponse(peer, method=method)
        response.begin()
        return cls(response.status, response.headers, response.read())

    def json(self) -> Any:
        assert self.status == 200, self.body
        assert self.headers["Content-Type"] == "application/json"
        return strict_json(self.body)

    def error(self, status: int) -> Any:
        assert self.status == status, (self.status, self.body[:300])
        error = strict_json(self.body)["error"]
        assert list(error) == ["message", "type", "param", "code"]
        return error

    def chunks(self) -> list[Any]:
        """The events of a stream that ended well."""
        assert self.status == 200, self.body
        assert self.headers["Content-Type"] == "text/event-stream"
        *events, done, rest = self.body.split(b"\n\n")
        assert (done, rest) == (b"data: [DONE]", b"")
        assert all(event.startswith(b"data: ") for event in events)
        return [strict_json(event.removeprefix(b"data: ")) for event in events]

    def lines(self) -> list[Any]:
        """The objects of a stream that has one on each line."""
        assert self.status == 200, self.body
        assert self.body.endswith(b"\n")
        return [strict_json(line) for line in self.body.splitlines()]

    def events(self) -> list[tuple[str, Any]]:
        """The names and data of a stream of named events."""
        assert self.status == 200, self.body
        assert self.headers["Content-Type"] == "text/event-stream"
        *events, rest = self.body.split(b"\n\n")
        assert rest == b""
        found = [re.fullmatch(rb"event: (.+)\ndata: (.+)", event) for event in events]
        assert all(found), events
        return [(match[1].decode(), strict_json(match[2])) for match in found if match]


def encode(method: str, path: str, body: object = b"", *fields: str, version: str = "1.1") -> bytes:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"{method} {path} HTTP/{version}", *fields, f"Content-Length: {len(data)}"]
    if not any(field.startswith("Host:") for field in fields):
        lines.append("Host: localhost")
    return "\r\n".join([*lines, "", ""]).encode() + data


def clean_environment(**extra: str) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith("OLLAMA_")} | extra


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]", log_path: Path) -> None:
        self.process = process
        self.log_path = log_path
        self.port = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def logged(self, pattern: str) -> "re.Match[str]":
        def look() -> "re.Match[str] | None":
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not ended, f"the server ended: {self.log()[-2000:]}"
            return match

        return until(look)

    def connect(self, data: bytes = b"", host: str = "127.0.0.1") -> socket.socket:
        peer = socket.create_connection((host, self.port), timeout=HANG_SECONDS)
        peer.sendall(data)
        return peer

    def send(self, method: str, path: str, body: object = b"", *fields: str) -> Reply:
        with self.connect(encode(method, path, body, *fields)) as peer:
            return Reply.read(peer, method)

    def get(self, path: str, *fields: str) -> Reply:
        return self.send("GET", path, b"", *fields)

    def post(self, path: str, **body: object) -> Reply:
        return self.send("POST", path, body)

    def jobs(self) -> int:
        health = self.get("/health").json()
        return int(health["running"] + health["waiting"])

    def metrics(self, *fields: str) -> dict[str, float]:
        """Each sample, under its name and labels as they are written."""
        reply = self.get("/metrics", *fields)
        assert reply.status == 200, reply.body
        lines = (line for line in reply.body.decode().splitlines() if not line.startswith("#"))
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(HANG_SECONDS) == 0, self.log()[-2000:]


@contextlib.contextmanager
def serve(
    engine: Path,
    *flags: object,
    model: Path | None = None,
    models: Path | None = None,
    port: int | None = 0,
    ready: bool = True,
    **options: Any,
) -> Iterator[Server]:
    """Unless the test has waited for the process, it must still be up and then stop cleanly."""
    source = ["--models", models] if models else ["-m", model or generated_model()]
    command = [engine, "serve", *source, "-t", 1, *flags]
    if port is not None:
        command += ["--port", port]
    options.setdefault("env", clean_environment())
    with tempfile.NamedTemporaryFile(dir=lib.TEMP) as log:
        process = subprocess.Popen([str(word) for word in command], stderr=log, **options)
        try:
            server = Server(process, Path(log.name))
            server.port = int(server.logged(r"listening on http://\S+:(\d+)\n")[1])
            if ready:
                server.logged("ready, serving")
            yield server
            if process.returncode is None:
                server.stop()
        except BaseException:
            print(Path(log.name).read_text(errors="replace")[-1500:])
            raise
        finally:
            process.kill()
            process.wait()
