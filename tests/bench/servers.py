"""Measures `engine serve` through HTTP, beside llama-server if one is given.

    PYTHONPATH=tests python3 -m bench.servers ./engine MODEL ROW... [--peer llama-server]

Sides take turns, A B B A in each round. Each line gives a median and a range.
"""

import argparse
import contextlib
import http.client
import itertools
import math
import shlex
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import mixed_load, texts
from bench.chat_client import Answer, Body, chat, user

Options = argparse.Namespace
fresh = itertools.count(100)  # begins a prompt, so that no cache has it


def get(port: int, path: str) -> tuple[int, str]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as peer:
        peer.request("GET", path)
        reply = peer.getresponse()
        return reply.status, reply.read().decode()


@contextlib.contextmanager
def server(command: list[object], options: Options) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*command, "-m", options.model, "-t", options.threads, "--port", port]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([str(word) for word in words], stdout=quiet, stderr=quiet) as process:
        try:
            while not is_ready(port):
                assert process.poll() is None, f"{words} ended with {process.returncode}"
                time.sleep(0.05)
            yield port
        finally:
            process.kill()


def is_ready(port: int) -> bool:
    with contextlib.suppress(ConnectionError):
        return get(port, "/health")[0] == 200
    return False


def ours(options: Options, *flags: object) -> contextlib.AbstractContextManager[int]:
    return server([options.engine, "serve", *flags], options)


def theirs(options: Options) -> contextlib.AbstractContextManager[int]:
    return server([options.peer, "-np", 8, "-c", 4096, *shlex.split(options.peer_flags)], options)


def compare(title: str, sides: dict[str, Callable[[], float]], rounds: int) -> None:
    """The ratio is to the first side, taken within each half of a round."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for name in [*sides, *reversed(sides)] * rounds:
        samples[name].append(sides[name]())
    base = next(iter(samples.values()))
    print(title)
    for name, values in samples.items():
        ratios = [value / first for value, first in zip(values, base, strict=True)]
        logs = [math.log(ratio) for ratio in ratios]
        mean, error = math.exp(statistics.mean(logs)), statistics.stdev(logs) / len(logs) ** 0.5
        print(f"  {name:28} {spread(values, 1):28} ratio {spread(ratios, 2)}", end="")
        print(f", geometric mean {mean:.3f} +- {error:.1%}", flush=True)


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def throughput(port: int, clients: int, tokens: int) -> float:
    """From the first request to the last token, so prompts count against it."""

    def one(topic: str) -> Answer:
        story = user(f"Write story {next(fresh)}, about {topic}.")
        settings = {"max_tokens": tokens, "ignore_eos": True, "temperature": 0.8, "seed": 1}
        return chat(port, {"messages": story} | settings)

    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(one, mixed_load.TOPICS[:clients]))
    seconds = max(answer.last for answer in answers) - min(answer.sent for answer in answers)
    return sum(answer.usage["completion_tokens"] for answer in answers) / seconds


def clients(options: Options) -> None:
    with contextlib.ExitStack() as stack:
        ports = {"engine": stack.enter_context(ours(options))}
        if options.peer:
            ports["llama-server"] = stack.enter_context(theirs(options))
        sides = {}
        for name, port in ports.items():
            throughput(port, 8, 2)
            for n in (1, 8) if name == "engine" else (8,):
                sides[f"{name}, {n}"] = lambda p=port, n=n: throughput(p, n, options.tokens)
        compare("tokens a second, by clients", sides, options.rounds)


def cache(options: Options) -> None:
    with ours(options) as port:
        for _ in range(options.rounds):
            text = f"Log {next(fresh)}.\n{texts.ship_log(2000)}\n"
            cold, same, other = (
                chat(port, {"messages": user(text + question), "max_tokens": 1})
                for question in ("Sum it up.", "Sum it up.", "Which day had the most wind?")
            )
            cold_ms, same_ms, other_ms = (1000 * (a.first - a.sent) for a in (cold, same, other))
            print(
                f"first token after {cold.usage['prompt_tokens']} tokens: cold {cold_ms:.0f} ms,"
                f" repeated {same_ms:.0f} ms, with another question {other_ms:.0f} ms",
                flush=True,
            )


def speculation(options: Options) -> None:
    with contextlib.ExitStack() as stack:
        ports = {"plain": stack.enter_context(ours(options, "--draft-max", 0))}
        ports["lookup"] = stack.enter_context(ours(options))
        if options.draft:
            ports["draft"] = stack.enter_context(ours(options, "--draft", options.draft))
        for title in options.tasks or texts.TASKS:
            prompt, temperature = texts.TASKS[title]
            body = {"messages": user(prompt), "temperature": temperature}
            guess(title, body | {"max_tokens": options.tokens}, ports, options.rounds)


def guess(title: str, body: Body, ports: dict[str, int], rounds: int) -> None:
    answers: dict[str, list[Answer]] = {name: [] for name in ports}

    def rate(name: str) -> float:
        answers[name].append(chat(ports[name], body))
        return answers[name][-1].decode_rate()

    compare(f"decode: {title}", {name: lambda n=name: rate(n) for name in ports}, rounds)
    assert len({answer.digest for side in answers.values() for answer in side}) == 1
    for name, side in list(answers.items())[1:]:
        details = [answer.usage["completion_tokens_details"] for answer in side]
        right = sum(detail["accepted_prediction_tokens"] for detail in details)
        wrong = sum(detail["rejected_prediction_tokens"] for detail in details)
        tokens = sum(answer.usage["completion_tokens"] for answer in side)
        print(f"  {name}: {right} of {right + wrong} guesses accepted, in {tokens} tokens")


def grammar(options: Options) -> None:
    body = {"messages": user(texts.JSON_REQUEST), "max_tokens": options.tokens, "seed": 1}
    formats = {
        "free": {"type": "text"},
        "json_object": {"type": "json_object"},
        "json_schema": {"type": "json_schema", "json_schema": {"name": "s", "schema": texts.SHIPS}},
    }
    with ours(options, "--draft-max", 0) as port:
        sides = {
            name: lambda shape=shape: chat(port, body | {"response_format": shape}).decode_rate()
            for name, shape in formats.items()
        }
        compare("decode, by format", sides, options.rounds)


def answers(options: Options) -> None:
    distinct = mixed_load.bodies(16, 80)
    starts = {"engine": lambda: ours(options, "-c", 512, "--cache-size", 768)}
    if options.peer:
        starts["llama-server"] = lambda: theirs(options)
    for name, start in starts.items():
        solo, again = [], []
        for index, body in enumerate(distinct):
            with start() as port:
                solo.append(chat(port, body))
            with start() as port:
                again.append((index, chat(port, body)))
        print(name, "alone again:", mixed_load.judge(again, solo))
        with start() as port:
            print(name, mixed_load.judge(mixed_load.run(port, distinct, 0.1), solo), flush=True)


def receipts(options: Options) -> None:
    """The rates count from the request to its last byte, so they include the wait for the disk."""
    prompt, temperature = texts.TASKS["story"]
    body = {"messages": user(prompt), "temperature": temperature, "ignore_eos": True}
    body |= {"max_tokens": options.tokens}
    with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.ExitStack() as stack:
        log = Path(folder, "audit.log")
        plain = stack.enter_context(ours(options, "--draft-max", 0))
        logged = stack.enter_context(ours(options, "--draft-max", 0, "--audit-log", log))

        def rate(port: int, asked: bool) -> float:
            start = time.perf_counter()
            chat(port, body | {"receipt": asked})
            return options.tokens / (time.perf_counter() - start)

        sides = {"plain": lambda: rate(plain, False), "receipt and log": lambda: rate(logged, True)}
        compare("tokens a second, by evidence", sides, options.rounds)
        command = [options.engine, "verify", "-", "-m", options.model, "-t", str(options.threads)]
        start = time.perf_counter()
        subprocess.run(command, input=log.read_bytes().splitlines()[0], check=True)
        print(f"verifying one took {time.perf_counter() - start:.2f} s, with hashing and loading")


ROWS = {row.__name__: row for row in (clients, cache, speculation, grammar, answers, receipts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("engine")
    parser.add_argument("model")
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--peer", help="the path of llama-server")
    parser.add_argument("--peer-flags", default="")
    parser.add_argument("--draft", help="a draft model, for the speculation row")
    parser.add_argument("--tasks", nargs="+", choices=texts.TASKS, help="for that row too")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=256, help="in each answer")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for row in options.rows:
        ROWS[row](options)


if __name__ == "__main__":
    main()
