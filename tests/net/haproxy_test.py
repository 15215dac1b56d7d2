"""The shipped HAProxy configuration, over TLS, in front of two replicas on loopback."""

import contextlib
import http.client
import itertools
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import serving

import lib

SHIPPED = Path("docs/deploy/haproxy.cfg").read_text()
HAPROXY = lib.need_tool("haproxy")
PEM = lib.TEMP.resolve() / "engine.pem"
CLIENTS = 8
# A session's line in HAProxy's log: its server, its status, and "+N" if it was sent again.
LOG_LINE = re.compile(r"replicas/(\w+) \S+ (\d+) .* \d+/\d+/\d+/\d+/(\+?\d+) ")

key, certificate = lib.TEMP / "key", lib.TEMP / "certificate"
lib.run(
    *(lib.need_tool("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=t"),
    *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
)
PEM.write_text(certificate.read_text() + key.read_text())
TLS = ssl.create_default_context(cafile=certificate)


class Proxy(serving.Server):
    def connect(self, data=b"", host="127.0.0.1"):
        peer = TLS.wrap_socket(super().connect(host=host), server_hostname=host)
        peer.sendall(data)
        return peer

    def retried(self):
        return [line for line in LOG_LINE.findall(self.log()) if line[2].startswith("+")]


@contextlib.contextmanager
def cluster(config=SHIPPED):
    if os.geteuid() != 0:
        config = re.sub(r"\n +(user|group) haproxy", "", config)
    (lib.TEMP / "haproxy.cfg").write_text(config)
    log_path = lib.TEMP / "haproxy.log"
    with (
        serving.serve(lib.ENGINE) as first,
        serving.serve(lib.ENGINE) as second,
        socket.create_server(("127.0.0.1", 0)) as listener,
        log_path.open("wb") as log,
    ):
        settings = {
            "ENGINE_LISTEN": f"fd@{listener.fileno()}",
            "ENGINE_CERTIFICATE": str(PEM),
            "ENGINE_REPLICA_1": f"127.0.0.1:{first.port}",
            "ENGINE_REPLICA_2": f"127.0.0.1:{second.port}",
        }
        command = [HAPROXY, "-db", "-f", lib.TEMP / "haproxy.cfg"]
        process = subprocess.Popen(
            command, env=settings, pass_fds=[listener.fileno()], stdout=log, stderr=log
        )
        proxy = Proxy(process, log_path)
        proxy.port = listener.getsockname()[1]
        listener.close()
        try:
            proxy.get("/health").json()
            yield proxy, first, second
        except BaseException:
            print(proxy.log()[-1500:])
            raise
        finally:
            process.kill()
            process.wait()


def body(number):
    """Greedy and sampled, whole and streamed. The padding, which is ignored, makes it large."""
    return {
        "prompt": f"Request {number}",
        "max_tokens": 60,
        "ignore_eos": True,
        "logprobs": 1,
        "temperature": number % 3,
        "seed": number,
        "stream": number % 4 == 3,
        "padding": "x" * (900_000 if number % 8 == 0 else 0),
    }


def answer(server, number):
    reply = server.send("POST", serving.COMPLETIONS, body(number))
    parts = reply.chunks() if body(number)["stream"] else [reply.json()]
    choices = [part["choices"][0] for part in parts]
    scores = [score for c in choices for score in (c["logprobs"] or {}).get("token_logprobs", [])]
    return "".join(choice["text"] for choice in choices), scores, choices[-1]["digest"]


def load_with_a_kill(config):
    """What each request gave (None for a 502), and the log lines of those that were sent again."""
    numbers, answers, enough = itertools.count(), {}, threading.Event()

    def ask(number):
        try:
            return answer(proxy, number)
        except (http.client.IncompleteRead, ConnectionError):
            assert body(number)["stream"], "only a stream that has begun is left to its client"
            return answer(proxy, number)
        except AssertionError as error:
            assert "502" in str(error), error
            return None

    def client():
        while not enough.is_set():
            number = next(numbers)
            answers[number] = ask(number)

    def await_answers(more):
        goal = len(answers) + more
        serving.until(lambda: len(answers) >= goal or any(c.done() for c in clients))

    with cluster(config) as (proxy, victim, _), ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            await_answers(CLIENTS)
            serving.until(victim.jobs)
            # Frozen first, so that it is sure to owe answers when it dies.
            victim.process.send_signal(signal.SIGSTOP)
            await_answers(2 * CLIENTS)
            victim.process.kill()
            victim.process.wait()
            await_answers(2 * CLIENTS)
        finally:
            victim.process.kill()
            enough.set()
        for finished in clients:
            finished.result()
        proxy.logged("replica1 is DOWN")
        return answers, proxy.retried()


@lib.test
def haproxy_hides_a_killed_replica_and_every_answer_is_its_solo_run():
    answers, retried = load_with_a_kill(SHIPPED)
    assert {line[:2] for line in retried} == {("replica2", "200")}
    with serving.serve(lib.ENGINE) as solo:
        assert answers == {number: answer(solo, number) for number in answers}
    assert len({digest for _, _, digest in answers.values()}) == len(answers)
    print(f"{len(answers)} answers, {len(retried)} sent again by HAProxy")


@lib.test
def haproxy_without_the_retry_rule_loses_answers():
    planted = re.sub(r"retry-on .*", "retry-on conn-failure", SHIPPED)
    assert None in load_with_a_kill(planted)[0].values()


@lib.test
def haproxy_repeats_a_large_body_that_a_dead_replica_had_taken():
    with cluster() as (proxy, first, second), ThreadPoolExecutor(2) as pool:
        expected = answer(second, 0)
        first.process.send_signal(signal.SIGSTOP)
        second.process.send_signal(signal.SIGSTOP)
        answers = [pool.submit(answer, proxy, 0) for _ in range(2)]
        # One goes to each. A health check is far smaller.
        unread = rf":{first.port:04X} \S+ 01 \w+:(?!00000)\w+ "
        serving.until(lambda: re.search(unread, Path("/proc/net/tcp").read_text()))
        first.process.kill()
        first.process.wait()
        second.process.send_signal(signal.SIGCONT)
        assert [future.result() for future in answers] == [expected] * 2
        serving.until(proxy.retried)


@lib.test
def haproxy_serves_a_public_name_and_its_page_but_no_other_origin():
    def status(server, *fields):
        return server.send(
            "POST", serving.COMPLETIONS, body(1), "Host: llm.example", *fields
        ).status

    with cluster() as (proxy, first, _):
        assert (status(first), status(proxy)) == (403, 200)
        assert status(proxy, "Origin: https://llm.example") == 200
        assert status(proxy, "Origin: https://other.example") == 403
        assert proxy.get("/metrics").status == 404
        large = proxy.post(serving.COMPLETIONS, **body(1) | {"padding": "x" * (3 << 20)})
        assert large.json()["choices"][0]["digest"] == answer(first, 1)[2]
        url = f"https://127.0.0.1:{proxy.port}"
        over_h2 = lib.run(
            *(lib.need_tool("curl"), "-sS", "--http2", "--noproxy", "*", "--cacert", certificate),
            *("-H", f"Origin: {url}", "-d", json.dumps(body(1)), url + serving.COMPLETIONS),
        )
        assert json.loads(over_h2.stdout)["choices"] == large.json()["choices"]
