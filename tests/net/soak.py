"""Sends a server thousands of requests in every dialect, with slow peers, hang-ups and bad input
mixed in, and checks each answer against the one that the idle server gave. As a benchmark:

    PYTHONPATH=tests python3 -m net.soak ./engine MODEL [--requests N] [-- SERVE_FLAGS]

prints memory, descriptors and KV pages over time, and the latency of /health as another process
sees it.
"""

import argparse
import contextlib
import http.client
import io
import json
import multiprocessing
import random
import re
import socket
import statistics
import struct
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Lock
from pathlib import Path
from typing import Any

PATIENCE = 300  # seconds; only ends a run that would otherwise never end
PROMPTS = ["Hello", "Hello again, and again, and again", "Tell me about rivers. " * 6]
LAST_CHUNK = b"\r\n0\r\n\r\n"
PAGE_KINDS = ("_in_use", "_cached", "")
ANSWER_KEYS = {"text", "content", "response", "delta", "digest", "tokens", "input_tokens"}


def wire(path: str, body: object = None, *fields: str) -> bytes:
    data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
    head = [f"{'GET' if body is None else 'POST'} {path} HTTP/1.1", "Host: localhost", *fields]
    return "\r\n".join([*head, f"Content-Length: {len(data)}", "", ""]).encode() + data


def generations(model: str, prompt: str, seed: int, cap: int) -> Iterator[tuple[str, Any]]:
    chat = {"messages": [{"role": "user", "content": prompt}]}
    capped, options = {"max_tokens": cap, "seed": seed}, {"num_predict": cap, "seed": seed}
    for stream in (False, True):
        common = {"model": model, "stream": stream}
        yield "/v1/chat/completions", common | chat | capped
        yield "/v1/chat/completions", common | chat | capped | {"grammar": "root ::= [a-f]{300}"}
        yield "/v1/completions", common | capped | {"prompt": prompt, "n": 1 if stream else 2}
        yield "/v1/responses", common | {"input": prompt, "max_output_tokens": cap}
        yield "/api/chat", common | chat | {"options": options}
        yield "/api/generate", common | {"prompt": prompt, "options": options}
        yield "/v1/messages", common | chat | {"max_tokens": cap}
    call = {"name": "generate", "arguments": capped | {"model": model, "prompt": prompt}}
    yield "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}


def bad_requests(model: str) -> list[tuple[bytes, int]]:
    chat, named = "/v1/chat/completions", {"model": model}
    cases = [(b"nonsense\r\n\r\n", 400), (wire("/nowhere"), 404), (wire(chat), 405)]
    cases += [(wire("/health", None, "Cookie: " + "a" * 40_000), 431)]
    cases += [(wire(chat, b"").replace(b"Length: 0", b"Length: 99999999"), 413)]
    cases += [(wire(chat, {}, "Origin: https://other.test"), 403)]
    cases += [
        (wire(chat, b"z\r\n").replace(b"Content-Length: 3", b"Transfer-Encoding: chunked"), 400)
    ]
    for prompt in ([-1], ["fine", []], [1] * 40_000):  # the second fails after queueing the first
        cases += [(wire("/v1/completions", named | {"prompt": prompt}), 400)]
    for path in (chat, "/v1/responses", "/api/chat", "/v1/messages"):
        bodies = [b"{", b"[" * 100, b'"\xff"', named | {"messages": 1, "input": 1}]
        cases += [(wire(path, body), 400) for body in bodies]
        cases += [(wire(path, {"model": "absent"}), 404)]
    return cases


def answer_in(body: bytes) -> dict[str, str]:
    """What a reply or a stream of any dialect says, without its ids, times and cache counts."""
    found: dict[str, str] = {}

    def walk(key: str, value: Any) -> None:
        if isinstance(value, dict):
            assert not value.get("error") and not value.get("isError"), value
            for name, item in value.items():
                if name != "usage":
                    walk(name, item)
        elif isinstance(value, list):
            for item in value:
                walk(key, item)
        elif key in ANSWER_KEYS and value is not None:
            found[key] = found.get(key, "") + str(value)

    for line in body.split(b"\n"):
        if (text := line.removeprefix(b"data: ")).startswith(b"{"):
            walk("", json.loads(text))
    assert found, body
    return found


class Sip(io.RawIOBase):
    """Stands in for a socket, and reads it a few bytes at a time."""

    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        time.sleep(0.001)
        return self.peer.recv_into(buffer, min(len(buffer), 200))


def read_reply(peer: Any) -> tuple[int, bytes]:
    response = http.client.HTTPResponse(peer)
    response.begin()
    return response.status, response.read()


@dataclass
class Usage:
    descriptors: int
    mapped: int
    resident: int = field(compare=False)


class Soak:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self.process = port, Path(f"/proc/{pid}")
        self.kept = threading.local()
        self.sent: Counter[str] = Counter()
        models = [model["id"] for model in json.loads(self.ask(wire("/v1/models")))["data"]]
        asks = [(model, prompt, seed) for model in models for seed, prompt in enumerate(PROMPTS)]
        short = [wire(*case) for ask in asks for case in generations(*ask, 6)]
        short += [wire("/tokenize", {"model": m, "content": prompt}) for m, prompt, _ in asks]
        # Answers that start in a cache of 512 tokens, and outgrow it.
        crowd = {"prompt": [100] * 62, "n": 4, "max_tokens": 68, "ignore_eos": True}
        short += [wire("/v1/completions", crowd | {"model": model}) for model in models]
        self.answers = [(request, answer_in(self.ask(request))) for request in short]
        self.long = [wire(*case) for ask in asks for case in generations(*ask, 200)]
        self.bad = bad_requests(models[0])

    def connect(self, receive_buffer: int = 0) -> socket.socket:
        peer = socket.socket()
        peer.settimeout(PATIENCE)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        peer.connect(("127.0.0.1", self.port))
        return peer

    def ask(self, request: bytes, expected: int = 200) -> bytes:
        with self.connect() as peer:
            peer.sendall(request)
            status, body = read_reply(peer)
        assert status == expected, (status, body[:300], request[:300])
        return body

    def check(self, request: bytes, expected: dict[str, str], reply: tuple[int, bytes]) -> None:
        assert reply[0] == 200 and answer_in(reply[1]) == expected, (request, reply, expected)

    def plain(self, chance: random.Random) -> None:
        request, expected = chance.choice(self.answers)
        self.kept.peer.sendall(request)
        self.check(request, expected, read_reply(self.kept.peer))

    def slow(self, chance: random.Random) -> None:
        request, expected = chance.choice(self.answers)
        with self.connect(receive_buffer=1024) as peer:
            for start in range(0, len(request), 61):
                peer.sendall(request[start : start + 61])
                time.sleep(0.001)
            self.check(request, expected, read_reply(Sip(peer)))

    def hang_up(self, chance: random.Random) -> None:
        request, stage = chance.choice(self.long), chance.randrange(5)
        with self.connect(receive_buffer=1024) as peer:
            # Before or inside the request, while it is read or queued, while it is generated, and
            # with the reply begun or half read.
            peer.sendall(request[: chance.randrange(len(request))] if stage == 0 else request)
            if stage == 2:
                time.sleep(chance.random() / 100)
            if stage > 2 and b'"stream": true' in request:
                received = b""
                while len(received) < (1 if stage == 3 else 1500) and LAST_CHUNK not in received:
                    received += peer.recv(300) or LAST_CHUNK
            if chance.random() < 0.5:  # a reset, and not an orderly close
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def mistake(self, chance: random.Random) -> None:
        self.ask(*chance.choice(self.bad))

    def lookup(self, chance: random.Random) -> None:
        self.ask(wire(chance.choice(["/", "/metrics", "/v1/models", "/api/tags", "/api/ps"])))

    def run(self, requests: int, seed: int, clients: int = 12, idlers: int = 200) -> None:
        acts = [self.plain, self.slow, self.hang_up, self.mistake, self.lookup]
        plan = random.Random(seed).choices(acts, [45, 8, 22, 18, 7], k=requests)
        self.sent.update(act.__name__ for act in plan)

        def client(first: int) -> None:
            chance = random.Random(f"{seed} {first}")
            with self.connect() as self.kept.peer:
                for act in plan[first::clients]:
                    act(chance)

        with contextlib.ExitStack() as stack, ThreadPoolExecutor(clients) as pool:
            for _ in range(idlers):
                stack.enter_context(self.connect())
            list(pool.map(client, range(clients)))

    def total(self, metric: str) -> int:
        text = self.ask(wire("/metrics")).decode()
        values = re.findall(rf"^{metric}(?:{{.*}})? (\d+)$", text, re.MULTILINE)
        assert values, f"there is no {metric}"
        return sum(map(int, values))

    def usage(self) -> Usage:
        status = (self.process / "status").read_text()
        mapped, resident = (
            re.findall(rf"{key}:\s*(\d+)", status)[0] for key in ("VmSize", "VmRSS")
        )
        descriptors = len(list((self.process / "fd").iterdir()))
        return Usage(descriptors, int(mapped) << 10, int(resident) << 10)

    def at_rest(self, patience: float = PATIENCE) -> Usage:
        """Waits until the server holds no answer, page or connection, but for the one that asks."""
        resting = {
            "answers_running": 0,
            "answers_waiting": 0,
            "kv_pages_in_use": 0,
            "connections": 1,
        }
        deadline = time.monotonic() + patience
        while (held := {name: self.total("engine_" + name) for name in resting}) != resting:
            assert time.monotonic() < deadline, f"the server still holds {held}"
            time.sleep(0.01)
        # The connection that asked may take a moment to go, and only ever adds to the counts.
        samples = []
        while len(samples) < 5 or any(sample != samples[-1] for sample in samples[-5:]):
            time.sleep(0.05)
            samples.append(self.usage())
        return samples[-1]


def probe_health(port: int, parent: Connection, pause: Lock) -> None:
    """Asks every 10 ms, each time on a new connection, as a load balancer does."""
    times = []
    while not parent.poll(0.01):
        with pause:
            start = time.perf_counter()
            with socket.create_connection(("127.0.0.1", port)) as peer:
                peer.sendall(wire("/health"))
                assert read_reply(peer)[0] == 200
            times.append(1000 * (time.perf_counter() - start))
    parent.send(times)


@contextlib.contextmanager
def probing(port: int, report: Callable[[list[float]], None]) -> Iterator[Lock]:
    """While the lock is held there is no probe, so that the server can come to rest."""
    (ours, theirs), pause = multiprocessing.Pipe(), multiprocessing.Lock()
    prober = multiprocessing.Process(target=probe_health, args=(port, theirs, pause), daemon=True)
    prober.start()
    theirs.close()
    yield pause
    ours.send("stop")
    report(ours.recv())
    prober.join()


def print_health(times: list[float]) -> None:
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    figures = f"median {statistics.median(times):.2f}, p99 {p99:.2f}, worst {max(times):.2f}"
    print(f"/health in ms, of {len(times)} probes: {figures}")


def benchmark(port: int, pid: int, options: argparse.Namespace) -> None:
    soak, start, rounds = Soak(port, pid), time.monotonic(), 10
    print("At rest after each round:")
    print("requests  seconds  resident MiB  mapped MiB  descriptors  pages in use  cached  of")
    with probing(port, print_health) as pause:
        for done in range(1, rounds + 1):
            soak.run(options.requests // rounds, done, options.clients, options.idle)
            with pause:
                now = soak.at_rest()
            used, cached, pages = (soak.total(f"engine_kv_pages{kind}") for kind in PAGE_KINDS)
            print(
                f"{soak.sent.total():8}  {time.monotonic() - start:7.1f}"
                f"  {now.resident / 2**20:12.1f}  {now.mapped / 2**20:10.0f}  {now.descriptors:11}"
                f"  {used:12}  {cached:6}  {pages}",
                flush=True,
            )
    print(f"sent {dict(soak.sent)}; every answer was that of the idle server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("model", type=Path, help="a file, or a folder of them")
    parser.add_argument("flags", nargs="*", help="for serve, after --")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=12)
    parser.add_argument("--idle", type=int, default=200, help="connections that say nothing")
    options = parser.parse_intermixed_args()
    source = ["--models" if options.model.is_dir() else "-m", options.model]
    command = [options.engine, "serve", *source, "--host", "127.0.0.1:0", *options.flags]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while "ready, serving" not in (text := Path(log.name).read_text()):
                assert server.poll() is None, text
                time.sleep(0.05)
            benchmark(int(re.findall(r"listening on \S+:(\d+)", text)[0]), server.pid, options)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
