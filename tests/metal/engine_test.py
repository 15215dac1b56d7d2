"""The whole engine on bare metal, against the Linux binary."""

import http.client
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lib
from metal.machine import IMAGE, Console, Machine, as_pvh, boot, disk, need_image

need_image()
TINY = lib.TEMP / "tiny.gguf"
lib.run(lib.TOOLS / "make_model", "gpt2", TINY)
SHORT = ["--temp", "0", "-n", "3", "-c", "64"]


def whole_disk(path, device="virtio-blk-pci"):
    return f"disk={path.name}:{path.stat().st_size}", disk(path, device)


def has_the_fingerprint(run):
    fingerprint = lib.engine("audit", "-m", TINY, "-t", 1).stdout.splitlines()[-1]
    ending, cpus = run.result()
    assert ending.status == 0 and ending.lines[-1] == fingerprint, ending.text
    assert f"threads {cpus}, batch of 1" in ending.text, ending.text


def audit(cpus, setting="", **options):
    return boot(f"{setting} audit -m tiny.gguf", cpus=cpus, **options), cpus


with ThreadPoolExecutor(2) as pool:
    setting, on_mmio = whole_disk(TINY, "virtio-blk-device")
    for name, run in {
        "1_processor": pool.submit(audit, 1, files=[TINY]),
        "2_processors": pool.submit(
            audit, 2, setting, board="microvm", extra=on_mmio, image=as_pvh()
        ),
        "4_processors": pool.submit(audit, 4, files=[TINY], board="q35"),
    }.items():
        lib.run_test(f"metal_audit_has_the_linux_fingerprint_on_{name}", has_the_fingerprint, run)


@lib.test
def metal_receipt_of_a_real_model_verifies_on_linux():
    model = lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf")
    setting, extra = whole_disk(model)
    line = f"{setting} run --raw -p 'Paris is' {' '.join(SHORT)} --receipt /dev/console"
    ending = boot(line, cpus=2, extra=extra)
    assert ending.status == 0, ending.text
    (lib.TEMP / "from-metal.json").write_text(ending.lines[-1] + "\n")
    assert json.loads(ending.lines[-1])["replay"]["request"]["prompt"] == "Paris is"
    lib.engine("verify", lib.TEMP / "from-metal.json", "-m", model)


@lib.test
def linux_receipt_of_a_real_model_verifies_on_metal():
    model, receipt = lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf"), lib.TEMP / "receipt.json"
    lib.engine("run", "-m", model, "--raw", "-p", "Rome is", *SHORT, "--receipt", receipt)
    verdict = lib.engine("verify", receipt, "-m", model).stdout.splitlines()[-1]
    ending = boot("verify receipt.json", files=[model, receipt])
    assert (ending.status, ending.lines[-1]) == (0, verdict), ending.text


@lib.test
def metal_verifies_a_typed_receipt_and_refuses_a_changed_one():
    receipt = lib.TEMP / "tiny.json"
    lib.engine("run", "-m", TINY, "--raw", "-p", "one", *SHORT, "--receipt", receipt)
    for text in receipt.read_text(), receipt.read_text().replace('"one"', '"two"'):
        on_linux = lib.engine("verify", "-", "-m", TINY, input=text, check=False)
        with Machine("verify -", files=[TINY]) as machine:
            machine.type(text + "\x04")
            assert machine.finish().status == on_linux.returncode
        assert (on_linux.returncode == 0) == ('"one"' in text)


@lib.test
def metal_chats_on_the_console():
    """On a processor with no AVX, and with a template from a second module."""
    template = lib.TEMP / "chat.jinja"
    template.write_text("{% for m in messages %}{{ m.content }};{% endfor %}")
    flags = ["--digest", "--temp", "0", "-n", "6", "--chat-template-file"]
    on_linux = lib.engine("run", "-m", TINY, *flags, template, input="Grüß\nagain\n").stderr
    line = f"run {' '.join(flags)} chat.jinja --receipt /dev/console"
    with Machine(line, files=[TINY, template], cpu="qemu64") as machine:
        for keys in "wrong\x15Grüü\x7fß\x1b[D\r\n", "again\r":
            machine.expect("\n> ")
            machine.type(keys)
            machine.expect("digest: ")
        machine.type("\x04")
        ending = machine.finish()
    digests = re.findall(r"digest: \w+", ending.text)
    assert ending.status == 0 and len(digests) == 2, ending.text
    assert digests == re.findall(r"digest: \w+", on_linux), ending.text
    receipts = [line + "\n" for line in ending.lines if line.startswith('{"receipt"')]
    assert len(receipts) == 2, ending.text
    lib.engine("verify", "-", "-m", TINY, input="".join(receipts))


@lib.test
def metal_ctrl_c_leaves_a_chat_that_waits():
    with Machine("run --chat-template-file t", files=[TINY, f"{lib.TEMP}/chat.jinja t"]) as machine:
        machine.expect("\n> ")
        machine.type("\x03")
        assert machine.finish().status == 130


@lib.test
def metal_runs_the_benchmark():
    ending = boot("bench -p 8 -n 4 -r 1 --json", files=[TINY], cpus=2)
    assert ending.status == 0, ending.text
    assert json.loads(ending.lines[-1])["threads"] == 2


def refuses(status, cause, line, options):
    ending = boot(line, **options)
    lines = [line for line in ending.lines if not line.startswith("engine 0.")]
    assert ending.status == status and len(lines) == 1 and cause in lines[0], ending


def padded(name, size):
    with (lib.TEMP / name).open("wb") as out:
        out.truncate(size)
    return lib.TEMP / name


CUT = lib.TEMP / "cut.gguf"
CUT.write_bytes(TINY.read_bytes()[:100_000])
WITH_MODEL = {"files": [TINY]}
for name, case in {
    "no_model": (1, "no model", "run -p a", {}),
    "a_missing_model": (1, "other.gguf: no module or disk", "run -m other.gguf -p a", WITH_MODEL),
    "a_damaged_model": (1, "cut.gguf", "run -m cut.gguf -p a", {"files": [CUT]}),
    "an_unknown_command": (2, "unknown command 'frobnicate'", "frobnicate", {}),
    "too_little_memory_to_run": (1, "out of memory", "audit", {"memory": 12}),
    "too_little_memory_for_a_module": (
        1,
        "too little memory: the module 'big' of 40 MiB",
        "run",
        {"memory": 32, "files": [padded("big", 40 << 20)]},
    ),
    "a_receipt_file": (1, "only /dev/console can be", "run -p a --receipt r.json", WITH_MODEL),
    "to_quantize": (1, "only /dev/console can be", "quantize tiny.gguf q --type Q8_0", WITH_MODEL),
    "to_save_a_session": (1, "cannot write s", "run -p a --raw --session s", WITH_MODEL),
    "the_gpu": (1, "no GPU", "run -p a --raw -ngl all", WITH_MODEL),
    "an_audit_log": (1, "every disk is read-only", "serve --audit-log log", WITH_MODEL),
}.items():
    lib.run_test(f"metal_refuses_{name}", refuses, *case)


@lib.test
def metal_refuses_a_model_that_is_larger_than_memory():
    setting, extra = whole_disk(lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf"))
    refuses(1, "the model needs", f"{setting} run -p a", {"memory": 64, "extra": extra})


@lib.test
def metal_refuses_memory_that_cannot_hold_the_image():
    """By itself, and under a module that PVH loads over its end."""
    crowded = {"memory": 32, "image": as_pvh(), "files": [padded("big", 30 << 20)]}
    for options in {"memory": 3}, crowded:
        with Machine("audit", **options) as machine:
            assert machine.wait() == (3, "engine: too little memory to hold the program itself")


def iso_boots(firmware):
    for tool in "grub-mkrescue", "xorriso", "mformat":
        lib.need_tool(tool)
    if firmware and not firmware.exists():
        lib.skip(f"no {firmware}")
    iso = lib.TEMP / "engine.iso"
    words = ["run", "--raw", "-p", """it's "$a"; \\b""", *SHORT, "--digest"]
    if not iso.exists():
        lib.run("sh", "boot/metal/iso.sh", iso, IMAGE, TINY, "--", *words)
    digest = lib.engine(*words, "-m", TINY).stderr.splitlines()[-1]
    extra = ["-cdrom", iso, *(["-bios", firmware] if firmware else [])]
    ending = boot(None, cpus=2, board="q35", extra=extra)
    assert (ending.status, ending.lines[-1]) == (0, digest), ending.text
    assert "threads 2" in ending.text, ending.text


@lib.test
def run_metal_script_serves_a_model_until_ctrl_c():
    model = lib.TEMP / """a, 'b' "c".gguf"""
    model.write_bytes(TINY.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        "env",
        f"PORT={port}",
        "CPUS=1",
        "MEMORY=512",
        "ACCEL=tcg",
        "sh",
        "boot/metal/run.sh",
    ]
    with Console([*command, IMAGE, model, "--alias", "my model"]) as machine:
        machine.expect("ready, serving")
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/v1/models")
        assert json.load(connection.getresponse())["data"][0]["id"] == "my model"
        connection.close()
        machine.type("\x03")
        assert machine.wait()[0] == 0
    with Console([*command, IMAGE, model, "--frobnicate"]) as machine:
        assert machine.wait()[0] == 2


lib.run_test("metal_iso_boots_under_bios", iso_boots, None)
lib.run_test("metal_iso_boots_under_uefi", iso_boots, Path("/usr/share/qemu/OVMF.fd"))
