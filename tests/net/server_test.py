"""The server as a process: starting, stopping, limits and awkward clients."""

import contextlib
import hashlib
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lib
from net.serving import (
    CHAT,
    COMPLETIONS,
    ENGINES,
    HANG_SECONDS,
    Reply,
    clean_environment,
    encode,
    gate,
    generated_model,
    is_unanswered,
    serve,
    strict_json,
    until,
)

SHORT = {"prompt": "Hello", "max_tokens": 8, "ignore_eos": True}
# Under LONG, each of these keeps the model busy for far longer than a test waits.
LONG = ["-c", 131072, "-b", 16, "--kernels", "scalar"]
ENDLESS_DECODE = {"prompt": "Hello", "ignore_eos": True}
ENDLESS_PREFILL = {"prompt": [5] * 131000}

tests = []
test = tests.append


def start(server, body, **fields):
    return server.connect(encode("POST", COMPLETIONS, body | fields))


def process_status(server, key):
    """The sum over its threads."""
    threads = Path(f"/proc/{server.process.pid}/task").iterdir()
    return sum(int(re.search(rf"\n{key}:\s*(\d+)", (t / "status").read_text())[1]) for t in threads)


def cpu_ticks(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def has_ipv6():
    with contextlib.suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        return True
    return False


@test
def answers_503_until_loaded(engine):
    template = gate("loading")
    with serve(engine, "--chat-template-file", template, ready=False) as server:
        for reply in (server.get("/health"), server.get("/v1/models"), server.post(CHAT)):
            assert reply.error(503)["code"] == "model_loading"
            assert reply.headers["Retry-After"] == "1"
        assert server.get("/").body == b"Ollama is running"
        template.write_text("{{ messages[0].content }}")
        server.logged("ready, serving 'Tiny-Model'")
        assert server.get("/health").json()["status"] == "ok"


@test
def signals_stop_it_during_the_load(engine):
    for number in (signal.SIGTERM, signal.SIGINT):
        with serve(engine, "--chat-template-file", gate("stopping"), ready=False) as server:
            server.process.send_signal(number)
            assert server.process.wait(HANG_SECONDS) == 0


@test
def stopping_ends_replies_and_frees_the_port(engine):
    with serve(engine, *LONG, "--drain-timeout", 0) as server:
        with (
            server.connect() as idle,
            start(server, ENDLESS_PREFILL, stream=True) as streamed,
            start(server, ENDLESS_DECODE) as whole,
        ):
            until(lambda: server.jobs() == 2)
            server.stop()
            last_event = Reply.read(streamed).body.split(b"data: ")[-1]
            assert strict_json(last_event)["error"]["code"] == "server_stopping"
            assert Reply.read(whole).error(503)["code"] == "server_stopping"
            assert idle.recv(1) == b""
        with serve(engine, port=server.port) as again:
            assert again.post(COMPLETIONS, **SHORT).status == 200


@test
def start_up_faults_are_named(engine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [engine, "serve", "--host", "localhost", "--port", port, "-m"]
        # The gate would hang a server that loaded before it bound.
        loading = [generated_model(), "--chat-template-file", gate("taken")]
        lib.expect_refusal(f"port {port} is taken", *command, *loading)
        lib.expect_refusal("absent.gguf", *command, lib.TEMP / "absent.gguf")
        lib.expect_refusal("--alias", *command, generated_model(), "--alias", "")
        lib.expect_refusal("--host", *command, generated_model(), "--host", "127.0.0.1:x")
    with serve(engine, "--chat-template-file", lib.TEMP / "absent.jinja", ready=False) as server:
        assert server.process.wait(HANG_SECONDS) == 1
        assert "absent.jinja" in server.log().splitlines()[-1]


@test
def flags_that_cannot_work_are_named_at_start_up(engine):
    command = [engine, "serve", "--port", 0, "-m"]
    for part, origins in [("needs a scheme", "app://a, a.test"), ("more than one", "*://*.test")]:
        lib.expect_refusal(part, *command, generated_model(), "--cors-origins", origins)
    hollow = lib.TEMP / "hollow.gguf"
    hollow.write_bytes(b"GGUF\3" + bytes(27))
    lib.expect_refusal("hollow.gguf: this is a file without tensors", *command, hollow)
    with serve(engine, "-l", "99999+1", ready=False) as server:
        assert server.process.wait(HANG_SECONDS) == 1
        assert "token id 99999" in server.log().splitlines()[-1]
    with serve(engine, "--chat-template-kwargs", '{"messages": 1}') as server:
        assert "chat would be refused: 'messages' cannot be" in server.log()
        assert server.post(COMPLETIONS, **SHORT).status == 200
    with serve(engine, "--cors-origins", "null, *.test,, app://a") as server:
        assert "warning" not in server.log()


@test
def listens_on_loopback_or_where_ollama_host_says(engine):
    hosts = ["127.0.0.1", "::1"] if has_ipv6() else ["127.0.0.1"]
    with serve(engine) as server:
        assert re.findall(r"listening on http://\[?([\d.:]+)\]?:\d+", server.log()) == hosts
        for host in hosts:
            with server.connect(encode("GET", "/health"), host) as peer:
                assert Reply.read(peer).status == 200
    environment = clean_environment(OLLAMA_HOST="http://127.0.0.1:0", OLLAMA_ORIGINS="*")
    with serve(engine, port=None, env=environment) as server:
        assert server.log().count("listening on") == 1
        assert server.get("/health", "Origin: https://other.test").status == 200


@test
def flags_set_defaults_that_requests_override(engine):
    with serve(engine, "--seed", 5, "-n", 3, "--ignore-eos", "--temp", 0) as server:
        reply = server.post(COMPLETIONS, prompt="a", n=2).json()
        assert (reply["seed"], reply["usage"]["completion_tokens"]) == (5, 6)
        assert reply["choices"][0]["text"] == reply["choices"][1]["text"]
        reply = server.post(COMPLETIONS, prompt="a", seed=0, max_tokens=4).json()
        assert (reply["seed"], reply["usage"]["completion_tokens"]) == (0, 4)
        path, body = re.search(r"curl http://[^/]+(\S+) -d '(.*)'", server.log()).groups()
        assert server.send("POST", path, body.encode()).json()["choices"]


@test
def the_log_has_what_an_audit_needs_and_the_size_of_the_cache(engine):
    digest = hashlib.sha256(generated_model().read_bytes()).hexdigest()
    with serve(engine, "-c", 256, "--cache-size", 1024, "--kernels", "scalar") as server:
        start_up = server.log().partition("ready, serving")[0]
        assert re.search(r"engine \S+, arithmetic 1: .* scalar, threads 1, context 256", start_up)
        assert re.search(r"cache \d+ MiB for 1024 tokens", start_up) and digest in start_up
        answer = server.post(COMPLETIONS, **SHORT).json()["choices"][0]
        line = server.logged(f"POST {COMPLETIONS} 200 .*\n")[0]
        assert f" sha256={digest} " in line and f" digest={answer['digest']}" in line
        assert SHORT["prompt"] not in line


@test
def no_answer_comes_before_the_hash_and_a_change_meanwhile_stops_the_server(engine):
    model = Path(shutil.copy(generated_model(), lib.TEMP / "padded.gguf"))
    os.truncate(model, 2**38)  # sparse, and minutes of hashing
    with serve(engine, model=model, ready=False) as server:
        server.logged("kernels .*, threads")  # the weights are in
        assert server.post(COMPLETIONS, **SHORT).error(503)["code"] == "model_loading"
        os.truncate(model, 100)
        assert server.process.wait(HANG_SECONDS) == 1
        assert "padded.gguf" in server.log().splitlines()[-1]
        assert "model sha256" not in server.log()


@test
def a_full_queue_gets_503_and_hang_ups_cancel(engine):
    with serve(engine, *LONG, "--max-queue", 2) as server:
        for body in (ENDLESS_DECODE, ENDLESS_PREFILL):
            for stream in (False, True):
                with start(server, body, stream=stream):
                    until(lambda: server.jobs() == 1)
                    assert server.post(COMPLETIONS, n=2, **SHORT).error(503)
                    assert server.jobs() == 1
                    with start(server, body, stream=stream):
                        until(lambda: server.jobs() == 2)
                        full = server.post(COMPLETIONS, **SHORT)
                        assert full.error(503) and full.headers["Retry-After"] == "1"
                    until(lambda: server.jobs() == 1)
                until(lambda: server.jobs() == 0)
        assert server.log().count(f"POST {COMPLETIONS} 499 ") == 8
        assert server.post(COMPLETIONS, n=2, **SHORT).status == 200
        assert server.post(COMPLETIONS, n=3, **SHORT).error(400)["param"] == "n"


@test
def a_silent_stream_sends_empty_deltas(engine):
    with serve(engine, *LONG, "--sse-ping-interval", 1) as server:
        request = encode("POST", COMPLETIONS, ENDLESS_PREFILL | {"stream": True})
        with server.connect(request) as peer:
            events = (line for line in peer.makefile("rb") if line.startswith(b"data: "))
            for _ in range(2):
                (choice,) = strict_json(next(events).removeprefix(b"data: "))["choices"]
                assert (choice["text"], choice["finish_reason"]) == ("", None)


@test
def a_reader_who_stalls_delays_nobody_and_loses_nothing(engine):
    messages = [{"role": "user", "content": "Hi"}]
    large = SHORT | {"messages": messages, "n": 128, "max_tokens": 40}
    large |= {"logprobs": True, "top_logprobs": 20, "stream": True}
    with serve(engine) as server, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        stalled.connect(("127.0.0.1", server.port))
        stalled.sendall(encode("POST", CHAT, large))
        stalled.recv(1, socket.MSG_PEEK)
        assert server.post(COMPLETIONS, **SHORT).status == 200
        until(lambda: server.jobs() == 0)
        assert f"POST {CHAT}" not in server.log(), "the reply fitted in the socket's buffers"
        choices = [chunk["choices"][0] for chunk in Reply.read(stalled).chunks()]
        assert sum(len(c["logprobs"]["content"]) for c in choices if c["logprobs"]) == 128 * 40


@test
def a_huge_prompt_does_not_stall_the_loop(engine):
    text = "many words " * 380_000
    # A completion gives up once its prompt is known to be too long; a count reads up to 4 MiB.
    body = {"model": "Tiny-Model", "messages": [{"role": "user", "content": text}]}
    count = encode("POST", "/v1/messages/count_tokens", body)
    with serve(engine) as server, contextlib.ExitStack() as stack:
        server.logged("model sha256")
        start(server, {"prompt": text}).close()  # a hang-up while either is being read is harmless
        server.connect(count).close()
        peers = [stack.enter_context(server.connect(count)) for _ in range(6)]
        # Receiving the bodies takes the loop fewer turns than these do.
        for _ in range(30):
            assert server.get("/health").status == 200
        assert any(map(is_unanswered, peers)), "/health waited for the tokenizer"
        for peer in peers:
            assert Reply.read(peer).json()["input_tokens"] > len(text) // 2
        assert server.post(COMPLETIONS, prompt=text).error(400)["code"] == "context_length_exceeded"


@test
def slow_senders_time_out(engine):
    with serve(engine, "--timeout", 1) as server:
        request = encode("POST", COMPLETIONS, SHORT)
        with server.connect(request[:20]) as head, server.connect(request[:-1]) as body:
            assert "headers" in Reply.read(head).error(408)["message"]
            assert "body" in Reply.read(body).error(408)["message"]


@test
def running_out_of_descriptors_neither_spins_nor_shuts_clients_out(engine):
    with serve(engine) as server, contextlib.ExitStack() as stack:
        server.logged("model sha256")
        limit = server.descriptors() + 8
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
        before = cpu_ticks(server)
        idle = [stack.enter_context(server.connect()) for _ in range(12)]
        assert server.get("/health").status == 200  # after a second, by displacing idle ones
        assert idle[0].recv(1) == b""
        assert cpu_ticks(server) - before < os.sysconf("SC_CLK_TCK") // 5


@test
def a_closed_log_pipe_and_stdin_are_harmless(engine):
    command = [engine, "serve", "-m", generated_model(), "--host", "127.0.0.1:0", "-t", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = int(process.stderr.readline().rpartition(b":")[2])
            process.stderr.close()
            process.stdin.close()
            for _ in range(3):
                with socket.create_connection(("127.0.0.1", port)) as peer:
                    peer.sendall(encode("GET", "/"))
                    assert Reply.read(peer).status == 200
        finally:
            process.terminate()
    assert process.returncode == 0


def mixed_load(server, rounds):
    """Returns the answers to the requests that were seen through."""

    def one(i):
        body = SHORT | {"seed": i % 4, "prompt": "Hello" * (1 + i % 2)}
        start(server, body, stream=i % 2 == 0, max_tokens=200).close()
        server.connect(encode("POST", COMPLETIONS, body)[: i % 90]).close()
        server.send("POST", CHAT, b"{").error(400)
        return i % 4, server.post(COMPLETIONS, **body).json()["choices"][0]["digest"]

    with ThreadPoolExecutor(6) as pool:
        return set(pool.map(one, range(rounds)))


@test
def load_changes_no_answer_leaks_nothing_and_then_it_sleeps(engine):
    with serve(engine) as server:
        server.logged("model sha256")
        open_at_rest = server.descriptors()

        def memory_at_rest():
            until(lambda: server.jobs() == 0)
            until(lambda: server.descriptors() == open_at_rest)
            pages = Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]
            return int(pages)

        answers = mixed_load(server, 12)
        assert len(answers) == 4
        warm = min(memory_at_rest() for _ in range(3))
        assert mixed_load(server, 150) == answers
        if engine == lib.ENGINE:  # the sanitizers keep memory of their own
            until(lambda: memory_at_rest() <= warm)

        def slept_throughout():
            before = process_status(server, "voluntary_ctxt_switches"), cpu_ticks(server)
            time.sleep(0.5)
            return before == (process_status(server, "voluntary_ctxt_switches"), cpu_ticks(server))

        until(slept_throughout)


for suffix, binary in ENGINES.items():
    for body in tests:
        lib.run_test(f"serve_{body.__name__}{suffix}", body, binary)
