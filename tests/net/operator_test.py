"""What an operator sets up and watches: keys, metrics, limits, the log and draining."""

import contextlib
import http.client
import json
import re
import select
import signal
import socket
import subprocess
from pathlib import Path

import lib
from net.serving import (
    CHAT,
    COMPLETIONS,
    ENGINES,
    HANG_SECONDS,
    Reply,
    Server,
    encode,
    generated_model,
    is_unanswered,
    serve,
    strict_json,
    until,
)

SHORT = {"prompt": "Hello", "max_tokens": 8, "ignore_eos": True}
LONG = ["-c", 131072, "-b", 16, "--kernels", "scalar"]
ENDLESS = {"prompt": [5] * 131000, "stream": True}

tests = []
test = tests.append


def key_file(text):
    (lib.TEMP / "keys").write_bytes(text)
    return ["--api-key-file", lib.TEMP / "keys"]


@test
def a_key_is_needed_for_all_but_health_the_page_and_preflights(engine):
    with serve(engine, *key_file(b"\xef\xbb\xbfsk-first\r\n\r\n# old\r\nsk-second")) as server:
        for field in ("Authorization: Bearer sk-first", "x-api-key: sk-second"):
            assert server.send("POST", COMPLETIONS, SHORT, field).status == 200
            assert server.metrics(field)
        for path in ("/metrics", "/v1/models", "/nowhere"):
            reply = server.get(path, "Authorization: Bearer sk-firs")
            assert reply.error(401)["code"] == "invalid_api_key"
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        for path in ("/health", "/"):
            assert server.get(path).status == 200
        assert server.send("OPTIONS", CHAT, b"", "Origin: http://localhost").status == 204

        ollama, anthropic = server.post("/api/chat"), server.post("/v1/messages")
        assert (ollama.status, anthropic.status) == (401, 401)
        assert "needs an API key" in strict_json(ollama.body)["error"]
        assert strict_json(anthropic.body)["error"]["type"] == "authentication_error"
        assert "sk-" not in server.log()
    command = [engine, "serve", "-m", generated_model()]
    lib.expect_refusal("no key", *command, *key_file(b"# nobody\n"))
    lib.expect_refusal("UTF-16", *command, *key_file("sk-first".encode("utf-16")))
    lib.expect_refusal("absent", *command, "--api-key-file", lib.TEMP / "absent")


@test
def the_401_comes_before_a_large_body(engine):
    large = encode("POST", COMPLETIONS, b" " * 2**23)
    with serve(engine, *key_file(b"sk")) as server:
        for sent in (large[:200], large, encode("POST", CHAT, b"{}", "Expect: 100-continue")[:-2]):
            with server.connect(sent) as peer:
                assert peer.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 401"
                assert Reply.read(peer).headers["Connection"] == "close"
        with server.connect(encode("POST", COMPLETIONS, SHORT)) as peer:
            Reply.read(peer).error(401)
            peer.sendall(encode("POST", COMPLETIONS, SHORT, "x-api-key: sk"))
            assert Reply.read(peer).status == 200


@test
def metrics_count_what_happened_and_satisfy_promtool(engine):
    promtool = [lib.need_tool("promtool"), "check", "metrics"]
    route, model = f'route="{COMPLETIONS}"', '{model="a \\"b\\" \\\\"}'
    with serve(engine, "--alias", 'a "b" \\') as server, server.connect() as peer:
        lib.run(*promtool, input=server.get("/metrics").body.decode())
        usages = []
        for body in (SHORT, SHORT, SHORT | {"stream": True}, {}):
            peer.sendall(encode("POST", COMPLETIONS, body))
            usages += re.findall(rb'"prompt_tokens":(\d+)', Reply.read(peer).body)
        for path in ("/secret", "/v1/models/secret"):
            peer.sendall(encode("GET", path))
            Reply.read(peer).error(404)
        peer.sendall(encode("GET", "/metrics"))
        reply = Reply.read(peer)
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        lib.run(*promtool, input=reply.body.decode())
        assert b"secret" not in reply.body

        expected = {
            f'engine_requests_total{{{route},status="200"}}': 3,
            f'engine_requests_total{{{route},status="400"}}': 1,
            'engine_requests_total{route="other",status="404"}': 1,
            f"engine_request_duration_seconds_count{{{route}}}": 4,
            f'engine_request_duration_seconds_bucket{{{route},le="300"}}': 4,
            f'engine_time_to_first_token_seconds_bucket{{{route},le="+Inf"}}': 3,
            "engine_generated_tokens_total" + model: 24,
            "engine_prompt_tokens_total" + model: 3 * int(usages[0]),
            "engine_kv_pages_in_use" + model: 0,
            "engine_model_loaded" + model: 1,
        }
        found = server.metrics()
        assert {name: found.get(name) for name in expected} == expected
        bounds = re.findall(rf'first_token_seconds_bucket{{{route},le="(.*)"', reply.body.decode())
        assert bounds[:9] == ["0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1", "2.5"]
        first_token, whole = (
            found[f"engine_{name}_seconds_sum{{{route}}}"]
            for name in ("time_to_first_token", "request_duration")
        )
        assert 0 < first_token < whole
        until(lambda: server.metrics()["engine_connections"] == 2)
        line = server.logged(rf"POST {COMPLETIONS} 200 .*")[0]
        assert json.loads(re.search(r'model=(".*")', line)[1]) == 'a "b" \\'
        assert re.search(r"completion=8 drafted=\d+ accepted=\d+ queue_ms=\d+ ", line)


@test
def a_connection_past_the_limit_gets_503_but_health_answers(engine):
    with (
        serve(engine, *LONG, "--max-connections", 2) as server,
        server.connect(encode("POST", COMPLETIONS, ENDLESS)) as first,
    ):
        first.recv(1)
        with server.connect(encode("POST", COMPLETIONS, ENDLESS)) as second:
            second.recv(1)
            for _ in range(30):
                reply = server.post(COMPLETIONS, **SHORT)
                assert "2 connections" in reply.error(503)["message"]
                assert reply.headers["Retry-After"] and reply.headers["Connection"] == "close"
            assert server.jobs() == 2
            assert server.metrics()["engine_connections_over_limit_total"] == 32
        until(lambda: server.get("/v1/models").status == 200)
        with server.connect() as idle:  # gives way, once it has idled for a second
            until(lambda: server.get("/v1/models").status == 200 and not is_unanswered(idle))


@test
def large_bodies_hold_up_no_small_one_and_take_bounded_memory(engine):
    keys = 500_000 if engine == lib.ENGINE else 100_000  # sorted, to find repeats, which is slow
    slow = b"{%b}" % b",".join(b'"%d":0' % i for i in range(keys, 0, -1)) + b" " * 2**20
    dense = b'{"prompt":[' + b"0," * (2**23 - 10) + b"0]}"
    with serve(engine) as server, contextlib.ExitStack() as stack:
        large = [stack.enter_context(server.connect()) for _ in range(6)]
        for end in (slice(-1), slice(-1, None)):
            for peer in large:
                peer.sendall(encode("POST", COMPLETIONS, slow)[end])
        first = select.select(large, [], [], HANG_SECONDS)[0][0]
        assert server.post(COMPLETIONS, **SHORT).status == 200
        assert any(map(is_unanswered, large)), "the small request waited for all the large ones"
        assert Reply.read(first).error(400)["param"] == "prompt"
    with serve(engine) as server:
        assert server.send("POST", COMPLETIONS, dense).error(413)["code"] == "too_many_values"
        assert "64 deep" in server.send("POST", COMPLETIONS, b"[" * 65).error(400)["message"]
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert engine != lib.ENGINE or int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 100 << 10


@test
def a_body_that_trickles_in_times_out(engine):
    request = encode("POST", COMPLETIONS, b" " * 60_000)
    with serve(engine, "--timeout", 1) as server, server.connect(request[:200]) as peer:
        while not select.select([peer], [], [], 0.1)[0]:
            peer.sendall(b" ")
        assert "body" in Reply.read(peer).error(408)["message"]


@test
def a_log_that_nobody_reads_loses_lines_and_nothing_else(engine):
    command = [engine, "serve", "-m", generated_model(), "--host", "127.0.0.1:0", "-t", "1"]
    batch, path = 100, "/" + "x" * 99

    def flood():
        with server.connect() as peer, peer.makefile("rb") as replies:
            while server.metrics()["engine_log_lines_dropped_total"] == dropped:
                peer.sendall(encode("HEAD", path) * batch)
                for _ in range(batch):
                    assert replies.readline().startswith(b"HTTP/1.1 404")
                    http.client.parse_headers(replies)

    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            server, dropped = Server(process, Path()), 0
            server.port = int(process.stderr.readline().rpartition(b":")[2])
            next(line for line in process.stderr if b"model sha256" in line)
            flood()
            assert server.post(COMPLETIONS, **SHORT).status == 200
            note = next(line for line in process.stderr if line.startswith(b"warning: "))
            dropped = server.metrics()["engine_log_lines_dropped_total"]
            assert note.startswith(b"warning: %d log lines were dropped" % dropped)
            flood()
            process.terminate()  # with the pipe full
            assert process.wait(HANG_SECONDS) == 0
        finally:
            process.kill()
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"ready" in line)
        process.terminate()
        assert process.stderr.read().endswith(b"stopped\n")


def refuses_connections(server):
    try:
        server.connect().close()
    except ConnectionError:
        return True
    return False


@test
def sigterm_lets_a_running_answer_finish(engine):
    # The reply is more than the sockets hold, so it cannot end before the test reads it.
    large = SHORT | {"n": 128, "max_tokens": 40, "stream": True}
    large |= {"messages": [{"role": "user", "content": "Hi"}], "logprobs": True, "top_logprobs": 20}
    with serve(engine, "--drain-timeout", 9999) as server, socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        reader.connect(("127.0.0.1", server.port))
        reader.sendall(encode("POST", CHAT, large))
        with server.connect() as probe, server.connect() as late, server.connect():
            reader.recv(1, socket.MSG_PEEK)
            server.process.terminate()
            until(lambda: refuses_connections(server))
            server.process.terminate()  # a supervisor may send it twice
            probe.sendall(encode("GET", "/health"))
            late.sendall(encode("POST", COMPLETIONS, SHORT))
            for reply in (Reply.read(probe), Reply.read(late)):
                assert reply.error(503)["code"] == "server_stopping"
                assert reply.headers["Connection"] == "close"
            choices = [chunk["choices"][0] for chunk in Reply.read(reader).chunks()]
            assert sum(choice["finish_reason"] == "length" for choice in choices) == 128
            assert server.process.wait(HANG_SECONDS) == 0  # though one idle connection is open


@test
def answers_that_outlast_the_drain_end_with_an_error(engine):
    for seconds, signals in ((1, [signal.SIGTERM]), (9999, [signal.SIGINT] * 2)):
        with (
            serve(engine, *LONG, "--drain-timeout", seconds) as server,
            server.connect(encode("POST", COMPLETIONS, ENDLESS)) as peer,
            server.connect() as probe,
        ):
            peer.recv(1, socket.MSG_PEEK)
            server.process.send_signal(signals[0])
            server.logged("draining")
            for number in signals[1:]:
                probe.sendall(encode("GET", "/health"))
                Reply.read(probe).error(503)
                server.process.send_signal(number)
            last_event = Reply.read(peer).body.split(b"data: ")[-1]
            assert strict_json(last_event)["error"]["code"] == "server_stopping"
            assert server.process.wait(HANG_SECONDS) == 0


for suffix, binary in ENGINES.items():
    for body in tests:
        lib.run_test(f"operator_{body.__name__}{suffix}", body, binary)
