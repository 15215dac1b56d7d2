"""`engine pack`, and what the executable that it writes can do."""

import contextlib
import functools
import hashlib
import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import lib

sys.path.insert(0, "tests/net")
import serving

FOLDER = lib.TEMP.resolve()
MODEL = serving.generated_model().resolve()
GENERATE = ("-p", "Hello", "-n", 8, "-t", 1, "--seed", 3, "--digest")
REQUEST = {"prompt": "Hello", "max_tokens": 8}
NOBODY = 65534


def pack(name, *flags, model=MODEL, engine=lib.ENGINE, **options):
    lib.run(engine, "pack", "-m", model, "-o", FOLDER / name, *flags, **options)
    return FOLDER / name


@functools.cache
def packed():
    return pack("packed", umask=0o077)


def unpack(path):
    """The layout as docs/air-gap.md gives it: the engine, the name and the parts."""
    data = path.read_bytes()
    checksum, size, version, magic = struct.unpack("<32sII16s", data[-56:])
    index = data[-56 - size : -56]
    assert (version, magic, checksum) == (1, b"engine.pack.tail", hashlib.sha256(index).digest())
    digest, name_len = struct.unpack_from("<32sI", index)
    name, (count,) = index[36:][:name_len], struct.unpack_from("<I", index, 36 + name_len)
    places = list(struct.iter_unpack("<QQ", index[40 + name_len :]))
    parts = [data[start:][:size] for start, size in places]
    assert len(parts) == count and all(start % 65536 == 0 for start, _ in places)
    assert hashlib.sha256(b"".join(parts)).digest() == digest
    return data[: data.index(b"engine.pack.head" + struct.pack("<Q", len(data)))], name, parts


def generated(*command, **options):
    result = lib.run(*command, *GENERATE, **options)
    digests = [line for line in result.stderr.splitlines() if "digest" in line]
    assert digests, result.stderr
    return result.stdout, digests


@functools.cache
def expected():
    return generated(lib.ENGINE, "run", "-m", MODEL)


def saved(name, data):
    (FOLDER / name).write_bytes(data)
    (FOLDER / name).chmod(0o755)
    return FOLDER / name


@lib.test
def pack_joins_the_unchanged_engine_and_model():
    assert unpack(packed()) == (lib.ENGINE.read_bytes(), b"Tiny-Model", [MODEL.read_bytes()])
    assert packed().stat().st_mode & 0o7777 == 0o755


@lib.test
def pack_is_reproducible_and_sound_under_the_sanitizers():
    again = pack("again", "--engine", lib.ENGINE, engine=lib.HOSTED_ENGINE)
    assert again.read_bytes() == packed().read_bytes()


@lib.test
def packed_runs_its_model_however_it_is_started():
    assert generated(packed(), "run") == expected()
    assert generated("./packed", "run", cwd=FOLDER) == expected()
    assert generated("packed", "run", env={"PATH": str(FOLDER)}) == expected()
    assert generated("another-name", "run", executable=packed()) == expected()
    assert generated(lib.HOSTED_ENGINE, "run", "-m", packed()) == expected()


@lib.test
def packed_model_yields_to_the_flag_but_not_to_the_variable():
    result = lib.run(packed(), "run", *GENERATE, env={"ENGINE_MODEL": "absent.gguf"})
    assert result.stdout == expected()[0] and "not ENGINE_MODEL" in result.stderr
    lib.expect_refusal("absent.gguf", packed(), "run", "-m", "absent.gguf", *GENERATE)


@lib.test
def pack_from_a_packed_engine_replaces_the_model():
    other = FOLDER / "Other.gguf"
    lib.run(lib.TOOLS / "make_model", "gpt2", other)
    replaced = pack("replaced", model=other, engine=packed())
    assert unpack(replaced) == (lib.ENGINE.read_bytes(), b"Other", [other.read_bytes()])


@lib.test
def pack_gives_a_packed_model_a_new_engine_in_place():
    old = pack("upgraded", "--engine", lib.TOOLS / "runtime_probe", "--alias", "kept name")
    pack("upgraded", model=old)
    assert unpack(old) == (lib.ENGINE.read_bytes(), b"kept name", [MODEL.read_bytes()])


@lib.test
def pack_takes_every_part_of_a_split_model():
    lib.run(lib.need_tool("llama-gguf-split"), "--split-max-tensors", 8, MODEL, FOLDER / "Cut")
    files = sorted(FOLDER.glob("Cut-*.gguf"))
    parts = [file.read_bytes() for file in files]
    whole = pack("whole", model=files[0])
    for file in files:
        file.unlink()
    assert len(parts) > 2 and unpack(whole)[1:] == (b"Cut", parts)
    assert generated(whole, "run") == expected()
    assert generated(lib.HOSTED_ENGINE, "run", "-m", whole) == expected()


@lib.test
def pack_refuses_what_it_cannot_do_and_leaves_nothing():
    before = set(FOLDER.iterdir())
    out = ("-o", FOLDER / "refused")
    for part, flags in [
        ("is the input", ("-o", MODEL)),
        ("not a regular file", ("-o", FOLDER)),
        ("no such file", ("-o", FOLDER / "absent/out")),
        ("name is empty", ("-o", "")),
        ("1 to 255 bytes", (*out, "--alias", "x" * 256)),
        ("no control character", (*out, "--alias", "a\nb")),
        ("not a 64-bit Linux executable", (*out, "--engine", MODEL)),
        ("no model inside", (*out, "-m", lib.ENGINE)),
        ("not a runnable model", (*out, "-m", "tests/fuzz/corpus/packed/version-1")),
    ]:
        lib.expect_refusal(part, lib.HOSTED_ENGINE, "pack", "-m", MODEL, *flags)
    assert set(FOLDER.iterdir()) == before


@lib.test
def pack_that_fails_midway_keeps_the_old_file():
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    old = saved("old", b"old")
    result = lib.engine("pack", "-m", MODEL, "-o", old, preexec_fn=small_files, check=False)
    assert result.returncode == 1 and "file too large" in result.stderr
    assert old.read_bytes() == b"old" and not list(FOLDER.glob("*.tmp"))


@lib.test
def packed_file_says_how_it_is_damaged():
    data = packed().read_bytes()

    def changed(at, byte):
        return data[:at] + bytes([byte]) + data[at + 1 :]

    size = len(data)
    for part, damaged in [
        (f"cut off: it has {size - 1} bytes, and should have {size}", data[:-1]),
        ("is cut off", data[: lib.ENGINE.stat().st_size + 100]),
        ("has been added to", data + b"\n"),
        ("damaged at its end", changed(size - 1, 0)),
        ("packed in format 2", changed(size - 20, 2)),
        ("damaged index", changed(size - 60, 1)),
    ]:
        lib.expect_refusal(part, saved("damaged", damaged), "run", *GENERATE)
        lib.expect_refusal(part, lib.HOSTED_ENGINE, "inspect", FOLDER / "damaged")
    lib.expect_refusal("cut off after 999", lib.HOSTED_ENGINE, "inspect", saved("bit", data[:999]))

    flipped = saved("flipped", changed(size - 500, data[-500] ^ 1))
    lib.expect_refusal("model inside is damaged", flipped, "pack", "-o", FOLDER / "refused")
    result = lib.run(flipped, "serve", "--port", 0, "-t", 1, check=False, timeout=300)
    assert result.returncode == 1 and "model inside is damaged" in result.stderr
    assert "ready" not in result.stderr


@lib.test
def packed_files_of_every_released_format_open():
    for name, tensors in [("version-1", ["only"]), ("version-1-split", ["first", "second"])]:
        shown = lib.engine("inspect", "--tensors", f"tests/fuzz/corpus/packed/{name}").stdout
        assert all(tensor in shown for tensor in tensors), shown


def in_empty_root():
    """The command that runs the packed file, alone in a root, as a user without privileges."""
    root = Path(tempfile.mkdtemp(dir=FOLDER))
    root.chmod(0o755)
    shutil.copy(packed(), root / "app")
    if os.geteuid() == 0:
        return [lib.need_tool("chroot"), f"--userspec={NOBODY}:{NOBODY}", root, "/app"]
    unshare = [lib.need_tool("unshare"), f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    if lib.run(*unshare, "true", check=False).returncode != 0:
        lib.skip_unavailable("this user may not create namespaces")
    return [*unshare, f"--root={root}", "/app"]


@contextlib.contextmanager
def serving_alone(*command):
    log_path = FOLDER / "serve.log"
    words = [*map(str, command), "serve", "--port", "0", "-t", "1"]
    with log_path.open("wb") as log, subprocess.Popen(words, stderr=log, env={}) as process:
        try:
            server = serving.Server(process, log_path)
            server.port = int(server.logged(r"listening on http://\S+:(\d+)\n")[1])
            server.logged("ready, serving")
            yield server
            server.stop()
        finally:
            process.kill()


@lib.test
def packed_runs_in_an_empty_root():
    assert generated(*in_empty_root(), "run", env={}) == expected()


@lib.test
def packed_serves_in_an_empty_root():
    with serving.serve(lib.ENGINE) as server:
        plain = server.post(serving.COMPLETIONS, **REQUEST).json()
    with serving_alone(*in_empty_root()) as server:
        process = Path(f"/proc/{server.process.pid}")
        assert os.listdir(process / "root") == ["app"]
        assert "CapEff:\t0000000000000000" in (process / "status").read_text()
        answer = server.post(serving.COMPLETIONS, model="Tiny-Model", **REQUEST).json()
        assert answer["choices"] == plain["choices"] and answer["model"] == "Tiny-Model"
        server.post(serving.COMPLETIONS, model="app", **REQUEST).error(404)
        server.logged(hashlib.sha256(MODEL.read_bytes()).hexdigest())
