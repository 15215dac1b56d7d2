"""`serve --session-dir` and `--slot-save-path`, and a long prompt's progress in the log."""

import resource
import shutil
import tempfile
from pathlib import Path

from files import SessionFile

import lib
from boot.commands import expect_failure, generated_model
from net.serving import COMPLETIONS, encode, serve

SHARED = [10 + n * 37 % 200 for n in range(200)]
PROMPTS = [SHARED + [n] * 100 for n in (20, 30, 40)]


def new_folder():
    return Path(tempfile.mkdtemp(dir=lib.TEMP))


def ask(server, prompt, **more):
    """The digest, and the tokens that came from the cache."""
    reply = server.post(COMPLETIONS, prompt=prompt, max_tokens=5, ignore_eos=True, **more).json()
    return reply["choices"][0]["digest"], reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def slot(server, action, **body):
    return server.send("POST", f"/slots/0?action={action}", body or b"")


def keeps_prompts_across_a_restart(name, *flags):
    folder = new_folder()
    setup = lib.ENGINE, "--session-dir", folder, "--require-sandbox", *flags
    with serve(*setup, model=generated_model(name)) as server:
        first = [ask(server, prompt) for prompt in PROMPTS]
        again = [ask(server, prompt) for prompt in PROMPTS]
    (file,) = folder.iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    assert len(SessionFile.read(file).tokens()) < 3 * 300, "what they share is saved once"
    stamp = file.stat().st_ino
    with serve(*setup, model=generated_model(name)):
        pass
    assert file.stat().st_ino == stamp, "nothing was new"
    with serve(lib.HOSTED_ENGINE, *setup[1:], model=generated_model(name)) as server:
        assert [ask(server, prompt) for prompt in PROMPTS] == again
    assert [digest for digest, _ in first] == [digest for digest, _ in again]
    assert all(cached >= 256 for _, cached in again)


for name, *flags in [
    ("llama",),
    ("gemma3", "--kv-type", "i4"),
    ("qwen35",),
    ("qwen2", "--rolling-window", 192, "-c", 1024),
]:
    lib.run_test(f"server_keeps_prompts_{name}", keeps_prompts_across_a_restart, name, *flags)


@lib.test
def server_saves_when_idle_and_a_smaller_cache_takes_the_latest():
    folder = new_folder()
    with serve(lib.ENGINE, "--session-dir", folder, "--session-idle", 1) as server:
        digests = [ask(server, prompt)[0] for prompt in PROMPTS]
        server.logged(r"saved 528 tokens of prompts")
        server.process.kill()
        server.process.wait()
    with serve(lib.ENGINE, "--session-dir", folder, "-c", 320, "--cache-size", 320) as server:
        assert "no room for" in server.log()
        assert ask(server, PROMPTS[2]) == (digests[2], 299)


@lib.test
def server_keeps_each_models_prompts_across_unloads():
    models, folder = new_folder(), new_folder()
    for name in ("llama", "qwen3"):
        shutil.copy(generated_model(name), models)
    with serve(lib.ENGINE, "--session-dir", folder, models=models) as server:
        digests = {name: ask(server, SHARED, model=name)[0] for name in ("llama", "qwen3")}
        server.post("/api/generate", model="llama", keep_alive=0).json()
        server.logged("unloaded 'llama'")
        assert ask(server, SHARED, model="llama") == (digests["llama"], 199)
    assert len(list(folder.iterdir())) == 2
    with serve(lib.ENGINE, "--session-dir", folder, models=models) as server:
        assert ask(server, SHARED, model="qwen3") == (digests["qwen3"], 199)


def save_conversation(path):
    lib.engine("run", "-m", generated_model(), "-n", 0, "--session", path, "-p", "Hi")
    return path.read_bytes()


@lib.test
def server_outlives_a_full_disk():
    folder = new_folder()
    small_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))}
    flags = "--session-dir", folder, "--slot-save-path", folder
    with serve(lib.ENGINE, *flags, **small_files) as server:
        ask(server, SHARED)
        assert "cannot write a" in slot(server, "save", filename="a").error(500)["message"]
        server.stop()
        assert "were not saved: cannot write" in server.log()
    assert not list(folder.iterdir())


@lib.test
def server_leaves_a_refused_file_until_it_is_removed():
    folder = new_folder()
    with serve(lib.ENGINE, "--session-dir", folder) as server:
        digest, _ = ask(server, SHARED)
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    for kept, says, cached in [
        (whole[: len(whole) // 2], "were not all restored: .* is damaged", 64),
        (save_conversation(new_folder() / "chat"), "will not be saved", 0),
        (b"notes", "is not a session file", 0),
    ]:
        file.write_bytes(kept)
        with serve(lib.ENGINE, "--session-dir", folder) as server:
            server.logged(says)
            assert ask(server, SHARED) == (digest, cached)
            server.stop()
            server.logged("were not saved: .* is left as it is")
        assert list(folder.iterdir()) == [file] and file.read_bytes() == kept
    with serve(lib.ENGINE, "--session-dir", folder) as server:
        ask(server, SHARED)
        file.unlink()
    assert file.read_bytes() == whole


@lib.test
def a_slot_replaces_only_its_own_kind_and_never_by_nothing():
    folder = new_folder()
    save_conversation(folder / "chat")
    other = "--kv-type", "i8", "--prompt-cache", folder / "other"
    lib.engine("run", "-m", generated_model(), "-n", 0, "-p", "Hi", *other)
    with serve(lib.HOSTED_ENGINE, "--slot-save-path", folder) as server:
        for prompt in (SHARED, PROMPTS[0]):
            ask(server, prompt)
            assert slot(server, "save", filename="good").json()["n_saved"] == len(prompt) + 4
        (folder / "cut").write_bytes((folder / "good").read_bytes()[:-9])
        before = {path: path.read_bytes() for path in folder.iterdir()}

        def refused(name, part):
            error = slot(server, "save", filename=name).error(400)
            assert error["code"] == "session_not_saved" and part in error["message"], error
            assert str(folder) not in error["message"]

        refused("chat", "chat holds a conversation")
        refused("other", "kv_type is i8")
        refused("cut", "is damaged")
        slot(server, "erase").json()
        refused("good", "no prompt")
        refused("new", "no prompt")
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


@lib.test
def slots_save_erase_and_restore_the_latest_prompt():
    folder = new_folder()
    with serve(lib.HOSTED_ENGINE, "--slot-save-path", folder) as server:
        digests = [ask(server, prompt)[0] for prompt in PROMPTS]
        ask(server, PROMPTS[1])
        saved = slot(server, "save", filename="one.bin").json()
        size = (folder / "one.bin").stat().st_size
        assert saved.pop("timings").keys() == {"save_ms"}
        assert saved == {"id_slot": 0, "filename": "one.bin", "n_saved": 304, "n_written": size}
        assert slot(server, "erase").json() == {"id_slot": 0, "n_erased": 528}
        restored = slot(server, "restore", filename="one.bin").json()
        assert (restored["n_restored"], restored["n_read"]) == (304, size)
        assert ask(server, PROMPTS[1]) == (digests[1], 299)
        assert ask(server, PROMPTS[2]) == (digests[2], 200)

        (folder / "notes").write_text("kept")
        for part, action, name in [
            ("filename must", "save", "../up"),
            ("filename must", "save", ".."),
            ("filename must", "restore", ""),
            ("notes is no session file", "save", "notes"),
            ("notes is not a session file", "restore", "notes"),
            ("absent", "restore", "absent"),
            ("?action=save", "fetch", "one.bin"),
        ]:
            message = slot(server, action, filename=name).error(400)["message"]
            assert part in message and str(folder) not in message, message
        assert "/slots/0" in server.send("POST", "/slots/1?action=erase").error(400)["message"]
    assert sorted(path.name for path in folder.iterdir()) == ["notes", "one.bin"]
    with serve(lib.ENGINE, "--slot-save-path", folder, "--kv-type", "i8") as server:
        assert "kv_type" in slot(server, "restore", filename="one.bin").error(400)["message"]
    with serve(lib.ENGINE) as server:
        assert "--slot-save-path" in slot(server, "erase").error(400)["message"]


@lib.test
def session_folders_are_checked_at_the_start():
    model = generated_model()
    for part, *flags in [
        ("--session-dir: cannot", "--session-dir", lib.TEMP / "absent"),
        ("is not a folder", "--slot-save-path", model),
        ("cannot create", "--session-dir", "/proc"),
        ("needs --session-dir", "--session-idle", 5),
    ]:
        expect_failure(part, "serve", "-m", model, "--port", 0, *flags)


@lib.test
def session_folders_work_where_landlock_cannot_confine_threads():
    """That is every kernel before 7.0, whose Landlock gives a version under 8."""
    older = (
        "-e",
        "trace=landlock_create_ruleset",
        "-e",
        "inject=landlock_create_ruleset:retval=3:when=1",
    )
    flags = "--port", 0, "--session-dir", new_folder(), "--model-sha256", "0" * 64
    strace = lib.need_tool("strace"), *older, lib.ENGINE
    log = lib.run(*strace, "serve", "-m", generated_model(), *flags, check=False).stderr
    assert "INJECTED" in log and "sandbox: files may be written in" in log, log


@lib.test
def long_prompts_show_their_progress_in_the_log():
    with serve(lib.ENGINE, "-c", 1 << 20, "-np", 1) as server:
        ask(server, SHARED)
        assert "prefill id=" not in server.log()
        # Far too long to end before the client hangs up.
        with server.connect(encode("POST", COMPLETIONS, {"prompt": SHARED * 5000})):
            line = r"prefill id=(\w+) done=(\d+) prompt=1000000 percent=\d+\n"
            name, first, again, second = server.logged(rf"{line}(?:.*\n)*?{line}").groups()
        assert name == again and len(SHARED) <= int(first) < int(second)
        server.logged(f" 499 .* id={name} ")


@lib.test
def restored_pages_replace_those_on_a_simulated_gpu():
    folder, prompts = new_folder(), {name: [ord(name) + n % 7 for n in range(9)] for name in "ab"}
    flags, model = ("--slot-save-path", folder, "-c", 64), generated_model("gemma3")
    with serve(lib.ENGINE, *flags, model=model) as server:
        digest, _ = ask(server, prompts["a"])
        slot(server, "save", filename="a").json()
        ask(server, prompts["b"])
        slot(server, "save", filename="b-cpu").json()
    with serve(lib.need_simulator(), *flags, "-ngl", 99, model=model) as server:
        ask(server, prompts["b"])
        slot(server, "save", filename="b-gpu").json()
        slot(server, "erase").json()
        slot(server, "restore", filename="a").json()
        assert ask(server, prompts["a"]) == (digest, 8)
    assert (folder / "b-gpu").read_bytes() == (folder / "b-cpu").read_bytes()
