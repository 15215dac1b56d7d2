"""A server in its sandbox, and the command lines of docs/deploy on the real binary."""

import hashlib
import json
import re
import shlex
import sys
from pathlib import Path

import lib

sys.path.append("tests/net")
import serving

DEPLOY = Path("docs/deploy")
MODEL = serving.generated_model()
KEY = "a-key-0123456789abcdef"


def launcher(*command):
    path = lib.TEMP / "launcher"
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path


def filters(task):
    status = dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())
    return int(status["Seccomp"]), int(status["NoNewPrivs"]), int(status.get("Seccomp_filters", 0))


def every_thread_is_filtered(engine):
    inherited = filters(Path("/proc/self"))[2]
    with serving.serve(engine, "--require-sandbox", "-t", 3) as server:
        server.logged("sandbox on")
        server.logged(hashlib.sha256(MODEL.read_bytes()).hexdigest())
        assert server.post(serving.COMPLETIONS, prompt="a", max_tokens=2).json()
        seen = [filters(task) for task in Path(f"/proc/{server.process.pid}/task").iterdir()]
        assert len(seen) >= 5 and set(seen) == {(2, 1, inherited + 1)}


for suffix, program in serving.ENGINES.items():
    lib.run_test(f"sandbox_covers_every_thread{suffix}", every_thread_is_filtered, program)


@lib.test
def sandbox_refuses_nothing_that_a_server_asks_for():
    strace = [lib.need_tool("strace"), "-D", "-f", "--failed-only", "-o", lib.TEMP / "trace"]
    if lib.run(*strace, "true", check=False).returncode != 0:
        lib.skip_unavailable("this user may not trace processes")
    (lib.TEMP / "models").mkdir()
    (lib.TEMP / "models/a.gguf").symlink_to(MODEL.resolve())
    with serving.serve(
        launcher(*strace, lib.ENGINE), "-t", 2, models=lib.TEMP / "models"
    ) as server:
        assert server.post(serving.COMPLETIONS, prompt="a", max_tokens=2, seed=-1).json()
        assert server.get("/metrics").status == 200
    refused = re.findall(r"(\w+)\(.*= -1 EPERM", (lib.TEMP / "trace").read_text())
    assert refused == ["getppid"], "only the sandbox's own check"


@lib.test
def sandbox_is_missed_aloud_on_a_kernel_without_it():
    emulated = launcher(lib.need_tool("qemu-x86_64"), lib.ENGINE)
    with serving.serve(emulated) as server:
        assert "warning: running without a sandbox: cannot use seccomp" in server.log()
    result = lib.run(emulated, "serve", "-m", MODEL, "--port", 0, "--require-sandbox", check=False)
    assert result.returncode == 1 and "--require-sandbox: cannot use seccomp" in result.stderr
    assert "ready" not in result.stderr


def unit_command():
    text = (DEPLOY / "engine@.service").read_text().replace("\\\n", "")
    return shlex.split(re.search(r"^ExecStart=\S+ (.*)", text, re.MULTILINE)[1])


def image_command():
    return json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Containerfile").read_text(), re.M)[1])


def pod_command():
    deployment, *_ = lib.need_module("yaml").safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


def command_line_serves(read_command):
    packed, keys = lib.TEMP / "packed", lib.TEMP / "keys"
    lib.engine("pack", "-m", MODEL, "-o", packed)
    keys.write_text(KEY + "\n")
    command, *flags = read_command()
    for pattern, value in [
        (r"\$[{(]MODEL_SHA256.", hashlib.sha256(MODEL.read_bytes()).hexdigest()),
        (r"[^=]*/keys", str(keys)),
        ("%i", "0"),
        ("0.0.0.0", "127.0.0.1"),
    ]:
        flags = [re.sub(pattern, value, flag) for flag in flags]
    assert command == "serve"
    with serving.serve(packed, *flags, model=packed) as server:
        server.logged("sandbox on")
        assert (server.get("/").status, server.get("/health").status) == (200, 200)
        assert server.get("/v1/models").status == (200 if read_command is image_command else 401)
        assert server.get("/v1/models", f"Authorization: Bearer {KEY}").status == 200


for reader in [unit_command, image_command, pod_command]:
    lib.run_test(f"deploy_{reader.__name__}_serves", command_line_serves, reader)
