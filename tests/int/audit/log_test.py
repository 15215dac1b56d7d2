"""`serve --audit-log`, and `verify` on logs."""

import contextlib
import json
import os
import re
import resource
import signal
import stat
import threading
from pathlib import Path

from receipts import canonical_hash, changed, line, new_path, resealed, saved, verify

import lib

# isort: split
import serving

ENDLESS = {"prompt": "Go", "max_tokens": 1000, "ignore_eos": True, "stream": True, "n": 40}


def serve(log, *flags, engine=lib.HOSTED_ENGINE, **options):
    return serving.serve(engine, "--audit-log", log, *flags, **options)


def ask(server, **more):
    return server.post(serving.COMPLETIONS, **{"prompt": "Hi", "max_tokens": 4} | more)


def entries(log):
    return [json.loads(text) for text in log.read_bytes().splitlines()]


def log_of(count):
    log = new_path(".log")
    with serve(log, engine=lib.ENGINE) as server:
        return log, [ask(server, seed=seed).json()["id"] for seed in range(count)]


LOG, IDS = log_of(5)
LINES = LOG.read_bytes().splitlines(keepends=True)
HEAD = entries(LOG)[-1]["hash"]


@lib.test
def entry_is_chained_and_on_disk_before_its_answer_ends():
    log = new_path(".log")
    with serve(log, umask=0) as server:
        previous = "0" * 64
        for number in range(1, 5):
            reply = ask(server, seed=number, stream=number % 2 == 0)
            choice = (reply.json() if number % 2 else reply.chunks()[-1])["choices"][0]
            entry = entries(log)[number - 1]
            assert entry["replay"]["digest"] == choice["digest"] and "receipt" not in choice
            assert (entry["log"]["sequence"], entry["log"]["previous"]) == (number, previous)
            assert entry["hash"] == canonical_hash(entry)
            previous = entry["hash"]
        assert server.metrics()["engine_audit_log_sequence"] == 4
        server.stop()
        assert f"entry 4, head: {previous}" in server.log()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    verify(log, says=f"head: {previous}")


@lib.test
def cancelled_failed_and_cut_off_answers_are_logged():
    log = new_path(".log")
    with serve(log, "--drain-timeout", 0, "-np", 4) as server:
        ask(server, grammar='root ::= "xy"', logit_bias={"121": False}).error(400)
        with server.connect(serving.encode("POST", serving.COMPLETIONS, ENDLESS)):
            serving.until(server.jobs)
        serving.until(lambda: server.metrics()["engine_audit_log_sequence"] == 41)
        with server.connect(serving.encode("POST", serving.COMPLETIONS, ENDLESS)):
            serving.until(server.jobs)
            server.stop()
    finishes = [entry["replay"]["finish"] for entry in entries(log)]
    assert finishes[0] == "failed" and len(finishes) == 81
    assert "cancelled" in finishes[1:41] and "cancelled" in finishes[41:]
    verify(log, says="verified: 81 answers", engine=lib.ENGINE)


@lib.test
def edits_to_a_log_are_mismatches():
    def forged(index):
        return line(resealed(changed(json.loads(LINES[index]), "about.time", 5))).encode()

    a, b, c, d, e = LINES
    plain = line(resealed({k: v for k, v in json.loads(c).items() if k != "log"})).encode()
    for lines, says in [
        ([a, b, d, e], "entry 4 comes after entry 2"),
        ([b, c, d, e], "lines before it are missing"),
        ([a, c, b, d, e], "out of order"),
        ([a, b, b, c], "entry 2 comes after entry 2"),
        ([a, b, forged(2), d], ":4: log.previous is not the hash of entry 3"),
        ([a, b, c.replace(b'"Hi"', b'"Ho"'), d], ':3: "hash" is not'),
        ([a, b, c[:100] + b"\n", d], "entry 4 comes after entry 2"),
        ([a, b, c[:100] + b"\n"], "breaks off"),
        ([a, b, b"hello\n", c], ":3: this is no receipt"),
        ([a, b, b"{}\n", c], ":3: this is no receipt"),
        ([a, b, plain, c], "no part of the log"),
        ([a, b, b'{"receipt":1,\n ', forged(2), c], ":3: this is no receipt"),
        ([a, b, b'{"receipt":1,\r', forged(2).rstrip()], ":3: this is no receipt"),
        ([a, b'{"receipt":2}\n', e], "version 2"),
        ([a, b.replace(b'"receipt":1', b'"receipt":2'), c], ':2: "hash" is not'),
    ]:
        verify(saved(b"".join(lines)), status=1, says=says)


@lib.test
def head_catches_a_cut_tail():
    cut = saved(b"".join(LINES[:3]))
    verify(cut, says="entries 1 to 3")
    verify(cut, "--head", HEAD, status=1, says="cut short")
    verify(LOG, "--head", LOG.with_name(LOG.name + ".head").read_text())
    verify(LOG, "--head", json.loads(LINES[1])["hash"].upper(), says="up to entry 2 of 5")


@lib.test
def head_is_signed_and_checked_as_the_manual_says():
    lib.need_tool("ssh-keygen")
    folder = lib.TEMP / "signing"
    folder.mkdir()
    links = {"engine": lib.ENGINE, "model.gguf": serving.generated_model()}
    for name, target in (links | {"audit.log": LOG, "audit.log.head": f"{LOG}.head"}).items():
        (folder / name).symlink_to(os.path.abspath(target))
    lib.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "operator_key")
    script = re.search(
        r"```sh\n(cp audit.log.head.*?)```", Path("docs/audit.md").read_text(), re.S
    )[1]
    output = lib.run("sh", "-ec", script, cwd=folder).stdout
    assert 'Good "engine-audit" signature' in output and "verified: 5 answers" in output


@lib.test
def one_answer_can_be_chosen():
    verify(LOG, "--id", IDS[2], says="verified: 1 answer")
    verify(LOG, "--id", json.loads(LINES[1])["replay"]["digest"], says="verified: 1 answer")
    verify(LOG, "--id", "cmpl-0" + IDS[2].split("-")[1], status=2, says="no answer has")
    verify(saved(LINES[2]), says="entries before 3 were not given")
    verify(saved(b"".join(LINES[:3] + LINES[4:])), "--id", IDS[0], status=1, says="missing")


@lib.test
def log_survives_json_tools_and_editors():
    pretty = "\n".join(json.dumps(entry, indent=1, sort_keys=True) for entry in entries(LOG))
    for text in [
        pretty,
        b"\xef\xbb\xbf" + b"".join(LINES).replace(b"\n", b"\r\n"),
        json.dumps(entries(LOG)),
    ]:
        verify(saved(text), says=f"head: {HEAD}")


@lib.test
def torn_line_is_reported_and_the_chain_goes_on():
    for length in (1, 30, len(LINES[4]) - 2):
        log = saved(b"".join(LINES[:4]) + LINES[4][:length], ".log")
        verify(log, says="torn last line")
        with serve(log) as server:
            assert f"torn line of {length} bytes" in server.log()
            ask(server).json()
        verify(log, says="entries 1 to 5")


@lib.test
def kill_9_loses_no_answer_that_was_finished():
    log, answered = new_path(".log"), []

    def client(server):
        with contextlib.suppress(Exception):  # however the connection ends
            while True:
                answered.append(ask(server, seed=-1).json()["id"])

    for goal in range(20, 101, 20):
        with serve(log, engine=lib.ENGINE) as server:
            clients = [threading.Thread(target=client, args=[server]) for _ in range(4)]
            for thread in clients:
                thread.start()
            serving.until(lambda goal=goal: len(answered) >= goal)
            server.process.kill()
            for thread in clients:
                thread.join()
            server.process.wait()
    text = log.read_text(errors="replace")
    assert all(name.split("-")[1] in text for name in answered)
    verify(log, says="entries 1 to", engine=lib.ENGINE)


@lib.test
def chain_goes_on_through_rotation():
    folder = lib.TEMP / "rotated"
    folder.mkdir()
    log = folder / "audit.log"
    with serve(log, engine=lib.ENGINE) as server:
        ask(server).json()
        log.rename(folder / "audit.log.3")
        server.process.send_signal(signal.SIGHUP)
        ask(server, n=2).json()
        (folder / "audit.log.2").write_bytes(log.read_bytes())  # logrotate's copytruncate
        os.truncate(log, 0)
        ask(server).json()
    log.rename(folder / "audit.log.1")
    with serve(log) as server:
        ask(server).json()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    verify(*sorted(folder.iterdir()), says="entries 1 to 5")
    verify(folder / "audit.log.2", says="entries before 2 were not given")
    heads = [entry["log"]["previous"] for entry in entries(folder / "audit.log.2")]
    verify(folder / "audit.log.2", "--head", heads[0], says="up to entry 1 of 3")
    verify(log, "--head", f"1 {heads[0]}", status=2, says="older files are needed")
    verify(log, log, saved(LINES[0][:40]), says="torn last line")
    verify(log, folder / "audit.log.2", status=1, says="entry 5 comes after entry 3")


@lib.test
def generation_is_refused_while_the_log_cannot_be_written():
    """The limit on a file's size stands in for a full disk. It binds the server's stderr too."""
    log = saved(b"".join(LINES), ".log")
    unlimited = resource.RLIM_INFINITY
    with serve(log, engine=lib.ENGINE) as server:
        resource.prlimit(
            server.process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 50, unlimited)
        )
        for _ in range(2):
            assert ask(server).error(503)["code"] == "audit_log_unavailable"
        server.get("/health").error(503)
        assert server.metrics()["engine_audit_log_failing"] == 1
        server.post("/tokenize", content="a").json()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        serving.until(lambda: server.get("/health").status == 200)
        ask(server).json()
    assert "torn" not in verify(log, says="entries 1 to 7")


@lib.test
def answers_stop_when_the_log_fails_and_their_loss_is_no_clean_exit():
    log = saved(b"".join(LINES), ".log")
    flags = ["-c", 131072, "--kernels", "scalar", "--draft-max", 0]
    with serve(log, *flags, engine=lib.ENGINE) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size,) * 2)
        endless = {"prompt": "Go", "ignore_eos": True, "stream": True}
        with server.connect(serving.encode("POST", serving.COMPLETIONS, endless)) as peer:
            serving.until(server.jobs)
            ask(server).error(503)
            assert b"audit_log_unavailable" in serving.Reply.read(peer).body
        server.process.terminate()
        assert server.process.wait(serving.HANG_SECONDS) == 1
        assert "not in the audit log: 2" in server.log()


@lib.test
def entry_that_never_reached_the_disk_leaves_no_gap():
    """Simulates a loss of power after the head's file was written, and before the log's fsync."""
    log = saved(b"".join(LINES[:4]), ".log")
    Path(f"{log}.head").write_text(f"5 {HEAD} ")
    with serve(log) as server:
        ask(server).json()
    verify(log, says="entries 1 to 5")


@lib.test
def unusable_log_is_refused_at_the_start():
    other = saved("notes\n", ".txt")
    busy = new_path(".log")
    command = [
        lib.HOSTED_ENGINE,
        "serve",
        "-m",
        serving.generated_model(),
        "--port",
        0,
        "--audit-log",
    ]
    with serve(busy):
        lib.expect_refusal("another", *command, busy)
    lib.expect_refusal("does not end with an entry", *command, other)
    lib.expect_refusal("absent", *command, lib.TEMP / "absent/a.log")
    lib.expect_refusal("needs a file", *command, "-")
    lib.expect_refusal("/dev/null", *command, "/dev/null")
    assert other.read_text() == "notes\n"


@lib.test
def log_that_lost_its_tail_is_reported_at_the_start():
    log, _ = log_of(3)
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:2]))
    with serve(log) as server:
        assert "does not end with entry 3" in server.log()
        ask(server).json()
    verify(log, status=1, says="entry 4 comes after entry 2")
