"""serve --models, and --model-sha256: which file is served, and when it is in memory."""

import hashlib
import itertools
import os
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import lib
from net.serving import (
    COMPLETIONS,
    ENGINES,
    HANG_SECONDS,
    Reply,
    encode,
    gate,
    generated_model,
    is_unanswered,
    serve,
    until,
)

SHORT = {"prompt": "Hello", "max_tokens": 4, "ignore_eos": True}
# Under LONG, an answer without a cap keeps its model busy for far longer than a test waits.
LONG = ["-c", 131072, "--cache-size", 131072, "--kernels", "scalar", "--draft-max", 0]
FIXED = ["--cache-size", 1024]  # so that a model's size does not depend on the budget

tests = []
test = tests.append
numbers = itertools.count()


def new_folder(*names):
    folder = lib.TEMP / f"folder {next(numbers)}"
    folder.mkdir()
    for name in names:
        shutil.copy(generated_model(), folder / f"{name}.gguf")
    return folder


def patched(path, tensor, value):
    """The file's bytes, with the first numbers of an F32 tensor replaced."""
    reader = lib.need_module("gguf").GGUFReader(path)
    (offset,) = (t.data_offset for t in reader.tensors if t.name == tensor)
    data = bytearray(path.read_bytes())
    data[offset : offset + 16] = struct.pack("<f", value) * 4
    return bytes(data)


def other_weights():
    return patched(generated_model(), "output_norm.weight", 2.5)


def overwrite_keeping_times(path, data):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def ask(server, model):
    reply = server.post(COMPLETIONS, model=model, **SHORT).json()
    return reply["choices"][0]["digest"]


def start(server, model, **fields):
    return server.connect(encode("POST", COMPLETIONS, SHORT | {"model": model} | fields))


def cards(server):
    return {card["id"]: card["sha256"] for card in server.get("/v1/models").json()["data"]}


def of_models(server, metric):
    samples = server.metrics().items()
    return {k.split('"')[1]: v for k, v in samples if k.startswith(f"engine_{metric}{{")}


def loaded(server):
    return "".join(name for name, value in of_models(server, "model_loaded").items() if value)


def model_bytes(engine, flags):
    with serve(engine, *flags, models=new_folder("a")) as server:
        ask(server, "")  # the only model needs no name
        return int(of_models(server, "model_memory_bytes")["a"])


@test
def a_folder_lists_its_models_by_content_and_says_what_it_skips(engine):
    folder, whole = new_folder("Plain"), generated_model().read_bytes()
    blob = f"sha256-{sha256(whole)}"
    (folder / blob).write_bytes(whole)
    (folder / 'a "link":7b').symlink_to(generated_model())
    split = lib.need_tool("llama-gguf-split")
    lib.run(split, "--split-max-tensors", 9, generated_model(), folder / "parts")
    parts = b"".join(part.read_bytes() for part in sorted(folder.glob("parts-*")))
    skipped = {
        "cut.gguf": whole[: len(whole) // 2],
        "hollow.gguf": b"GGUF\3" + bytes(27),
        "README.md": b"# Models\n",
        "big.gguf.part": whole,
        "orphan-00002-of-00002.gguf": next(folder.glob("parts-00002-*")).read_bytes(),
        "bad\nname.gguf": whole,
    }
    for name, data in skipped.items():
        (folder / name).write_bytes(data)
    (folder / ".hidden.gguf").write_bytes(whole)
    (folder / "inner").mkdir()
    (folder / "dangling.gguf").symlink_to("absent")
    os.mkfifo(folder / "pipe.gguf")

    with serve(engine) as alone:
        expected = ask(alone, "")
    with serve(engine, models=folder) as server:
        digests = dict.fromkeys(["Plain", blob, 'a "link":7b'], sha256(whole))
        until(lambda: cards(server) == digests | {"parts": sha256(parts)})
        assert loaded(server) == ""
        assert {ask(server, name) for name in [*cards(server), "plain:LATEST"]} == {expected}
        assert "'Plain'" in server.post(COMPLETIONS, model="cut", **SHORT).error(404)["message"]
        assert server.post(COMPLETIONS, **SHORT).error(400)["param"] == "model"
        lines = [line for line in server.log().splitlines() if line.startswith("skipped: ")]
        names = [*(name.replace("\n", "?") for name in skipped), "inner", "dangling", "pipe"]
        assert len(lines) == len(names), lines
        assert all(any(name.removesuffix(".gguf") in line for line in lines) for name in names)
        assert "in other layers, which are not used" in server.log()
        metrics = server.get("/metrics").body.decode()
        lib.run(lib.need_tool("promtool"), "check", "metrics", input=metrics)


@test
def a_folder_that_cannot_work_is_refused(engine):
    command = [engine, "serve", "--port", 0, "--models"]
    folder = new_folder("twin", "TWIN:latest")
    lib.expect_refusal("absent", *command, lib.TEMP / "absent")
    lib.expect_refusal("not a folder", *command, generated_model())
    for flag in ("-m", "--alias", "--model-sha256"):
        lib.expect_refusal("cannot go with --models", *command, folder, flag, "a")
    lib.expect_refusal("--memory needs a size", *command, folder, "--memory", "lots")
    lib.expect_refusal("--split-rule", *command, folder, "--split-rule", "")
    lib.expect_refusal("absent", *command, folder, "--chat-template-file", lib.TEMP / "absent")
    for path, cause in ((folder, "the same name"), (new_folder(), "holds no model")):
        result = lib.run(*command, path, check=False)
        assert result.returncode == 1 and cause in result.stderr.splitlines()[-1]


@test
def the_least_recently_used_model_makes_room(engine):
    budget = 2 * model_bytes(engine, FIXED)
    with serve(engine, *FIXED, "--memory", budget, models=new_folder(*"abc")) as server:
        for name, expected in zip("abacba", ["a", "ab", "ab", "ac", "bc", "ab"], strict=True):
            ask(server, name)
            assert loaded(server) == expected
        assert of_models(server, "generated_tokens_total") == {"a": 12, "b": 8, "c": 4}
        server.logged(r'model="c" sha256=\w+ load_ms=\d+ ')


@test
def unloading_gives_back_all_that_loading_took(engine):
    def unload():
        assert server.post("/api/generate", model="a", keep_alive=0).status == 200
        assert loaded(server) == ""

    def usage():
        with open(f"/proc/{server.process.pid}/statm") as statm:
            return server.descriptors(), int(statm.read().split()[0]) * (engine == lib.ENGINE)

    with serve(engine, "--rescan", 0, models=new_folder("a")) as server:
        server.logged("model sha256")
        before = usage()
        for _ in range(5):
            options = {"num_predict": 1}
            reply = server.post(
                "/api/generate", model="a", prompt="a", stream=False, options=options
            )
            assert reply.json()["load_duration"] > 0 and loaded(server) == "a"
            unload()
            until(lambda: usage() == before)
        server.post(
            "/api/generate", model="a", prompt="a", stream=False, keep_alive=0, options=options
        ).json()
        until(lambda: usage() == before)
    with serve(engine) as server:
        server.post("/api/generate", model="Tiny-Model", keep_alive=0).json()
        assert loaded(server) == "Tiny-Model"


@test
def waiting_for_room_holds_up_no_other_model_and_ends(engine):
    def waiting():
        return {
            name: count for name, count in of_models(server, "answers_waiting").items() if count
        }

    flags = [*LONG, "--memory", 2 * model_bytes(engine, LONG), "--max-queue", 2]
    with (
        serve(engine, *flags, models=new_folder(*"abc")) as server,
        start(server, "a", max_tokens=None) as first,
    ):
        until(lambda: of_models(server, "answers_running")["a"])
        with start(server, "b", max_tokens=None):
            until(lambda: of_models(server, "answers_running")["b"])
            with start(server, "c"), start(server, "c"):
                until(lambda: waiting() == {"c": 2})
                assert server.post(COMPLETIONS, model="c").error(503)["code"] == "server_busy"
                ask(server, "b")
            until(lambda: not waiting())
            ask(server, "a")  # no longer has to leave
            ask(server, "b")

            with start(server, "c") as newcomer:
                until(lambda: waiting() == {"c": 1})
                ask(server, "b")
                with start(server, "a") as latecomer:  # may not keep "a" busy for ever
                    until(lambda: waiting() == {"a": 1, "c": 1})
                    assert is_unanswered(newcomer) and is_unanswered(latecomer)
                    first.close()
                    assert Reply.read(newcomer).json()["model"] == "c"
                    assert Reply.read(latecomer).json()["model"] == "a"


@test
def stopping_answers_those_who_wait_for_a_model(engine):
    flags = [*LONG, "--memory", model_bytes(engine, LONG), "--drain-timeout", 9999]
    with serve(engine, *flags, models=new_folder(*"ab")) as server:
        with start(server, "a", max_tokens=None):
            until(lambda: of_models(server, "answers_running")["a"])
            with start(server, "b") as waiter:
                until(lambda: server.jobs() == 2)
                server.process.terminate()
                assert Reply.read(waiter).error(503)["code"] == "server_stopping"
        assert server.process.wait(HANG_SECONDS) == 0


@lib.test
def the_plan_counts_what_grows_with_the_vocabulary():
    model, seats = lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf"), 256
    planned = []
    for parallel in (64, seats):
        with serve(lib.ENGINE, *FIXED, "-b", seats, "-np", parallel, model=model) as server:
            planned += of_models(server, "model_memory_bytes").values()
    assert planned[1] - planned[0] >= (seats - 64) * 49152 * 4  # a row of logits for each seat
    assert planned[0] < 2 * model.stat().st_size
    with serve(lib.ENGINE, "--memory", "200M", model=model) as server:
        assert "memory is short, so the context is only" in server.log()


@test
def a_model_that_cannot_load_is_refused_and_the_rest_are_served(engine):
    folder = new_folder("good")
    (folder / "nan.gguf").write_bytes(
        patched(generated_model(), "output_norm.weight", float("nan"))
    )
    (folder / "alien.gguf").write_bytes(generated_model().read_bytes().replace(b"llama", b"alien"))
    with serve(engine, models=folder) as server:
        for name, cause in [("nan", "output_norm"), ("alien", "architecture")] * 2:
            error = server.post(COMPLETIONS, model=name, **SHORT).error(500)
            assert error["code"] == "model_load_failed" and cause in error["message"], error
            ask(server, "good")
        shutil.copy(generated_model(), folder / "mended")
        (folder / "mended").rename(folder / "nan.gguf")
        until(lambda: server.post(COMPLETIONS, model="nan", **SHORT).status == 200)
    lib.run(lib.TOOLS / "make_model", "qwen2", folder / "small.gguf")
    flags = ("-c", 1024, *FIXED)
    with serve(engine, *flags, "--memory", model_bytes(engine, flags) - 1, models=folder) as server:
        ask(server, "small")
        error = server.post(COMPLETIONS, model="good", **SHORT).error(500)
        assert error["code"] == "model_too_large" and "allowed" in error["message"]
        assert server.get("/health").status == 200
    for flags in [("--memory", "64K"), ("--draft", "absent.gguf")]:
        with serve(engine, *flags, models=folder, ready=False) as server:
            assert server.process.wait(HANG_SECONDS) == 1 and "can be loaded" in server.log()
    with serve(engine, "--memory", "64K", ready=False) as server:
        assert server.process.wait(HANG_SECONDS) == 1 and "allowed" in server.log()


@test
def a_replaced_file_is_never_served_under_the_old_digest(engine):
    old, new = generated_model().read_bytes(), other_weights()
    folder = new_folder("same", "renamed", "overwritten", "removed", "resident")
    with serve(engine, "--rescan", 0, models=folder) as server:
        until(lambda: set(cards(server).values()) == {sha256(old)})
        old_answer = ask(server, "resident")
        (folder / "resident.gguf").write_bytes(b"")
        assert ask(server, "resident") == old_answer  # its weights are in memory

        overwrite_keeping_times(folder / "overwritten.gguf", new)
        new_answer = ask(server, "overwritten")
        assert new_answer != old_answer and cards(server)["overwritten"] != sha256(old)
        (folder / ".draft").write_bytes(new)
        (folder / ".draft").rename(folder / "renamed.gguf")
        assert ask(server, "renamed") == new_answer and cards(server)["renamed"] != sha256(old)
        (folder / "removed.gguf").unlink()
        server.post(COMPLETIONS, model="removed", **SHORT).error(404)

        expected = {"same": sha256(old), "renamed": sha256(new), "overwritten": sha256(new)}
        until(lambda: cards(server) == expected)
        assert ask(server, "same") == old_answer
        server.logged("unloaded 'resident'")


@test
def a_folders_model_answers_only_once_it_is_hashed(engine):
    folder = new_folder("padded")
    os.truncate(folder / "padded.gguf", 2**38)  # sparse, and minutes of hashing
    with serve(engine, models=folder) as server, start(server, "padded") as peer:
        server.logged("kernels .*, threads")  # the weights are in
        assert cards(server) == {"padded": None} and loaded(server) == ""
        (folder / ".draft").write_bytes(other_weights())
        with (folder / "padded.gguf").open("rb+") as old:
            (folder / ".draft").rename(folder / "padded.gguf")
            old.truncate(100)
        assert Reply.read(peer).status == 200
        server.logged(f"200 .* sha256={sha256(other_weights())}")


@test
def files_come_and_go_while_it_serves(engine):
    folder = new_folder("a")
    with serve(engine, "--rescan", 1, models=folder) as server:
        at_rest = server.descriptors()
        ask(server, "a")
        for name in ("b.gguf", "A"):
            (folder / name).symlink_to(generated_model())
        server.logged("skipped: two files would get the same name")
        until(lambda: list(cards(server)) == ["a", "b"])
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(lambda name: ask(server, name), "ab" * 8))) == 1
        for name in ("A", "a.gguf", "b.gguf"):
            (folder / name).unlink()
        until(lambda: cards(server) == {} and server.descriptors() == at_rest - 1)
        assert "has none" in server.post(COMPLETIONS, model="a", **SHORT).error(404)["message"]
        assert server.log().count("skipped: two") == 1


@test
def a_demanded_digest_admits_only_that_file(engine):
    digest = sha256(generated_model().read_bytes())
    with serve(engine, "--model-sha256", "sha256:" + digest.upper()) as server:
        assert cards(server) == {"Tiny-Model": digest} and ask(server, "")
    command = [engine, "serve", "--port", 0, "-m", generated_model(), "--model-sha256"]
    for wrong in (digest[1:], digest + "0", "g" + digest[1:], ""):
        lib.expect_refusal("64 hexadecimal digits", *command, wrong)
    result = lib.run(*command, sha256(other_weights()), check=False)
    assert result.returncode == 1 and "ready" not in result.stderr
    assert f"does not match: {digest}" in result.stderr.splitlines()[-1]


@test
def a_file_swapped_between_hashing_and_loading_is_refused(engine):
    def overwrite(link):
        overwrite_keeping_times(link, other_weights())

    def relink(link):
        link.with_name("other").write_bytes(other_weights())
        link.unlink()
        link.symlink_to("other")

    for swap in (overwrite, relink):
        link, template = new_folder("real") / "link.gguf", gate("swapping")
        link.symlink_to("real.gguf")
        flags = ["--model-sha256", sha256(link.read_bytes()), "--chat-template-file", template]
        with serve(engine, *flags, model=link, ready=False) as server:
            server.logged("model sha256")
            assert server.post(COMPLETIONS, **SHORT).error(503)
            swap(link)
            template.write_text("{{ messages }}")
            assert server.process.wait(HANG_SECONDS) == 1
            assert "has changed" in server.log() and "ready" not in server.log()


for suffix, binary in ENGINES.items():
    for body in tests:
        lib.run_test(f"models_{body.__name__}{suffix}", body, binary)
