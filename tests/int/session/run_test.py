"""`run --session` and `--prompt-cache`."""

import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import time

from files import SessionFile

import lib
from boot.commands import expect_failure, generated_model

FILE = lib.TEMP / "saved"
TEXT = "".join(f"{n * n}: the quick fox, {n} times. " for n in range(11))
ROLLING = ("--rolling-window", 192)
MODELS = ("llama", "qwen2", "gpt2", "granitemoe", "gemma3", "phi3", "gpt-oss", "qwen35")
SETUPS = [(name,) for name in MODELS] + [
    ("llama", "--kv-type", "i8"),
    ("qwen2", "--kv-type", "i4"),
    ("gpt-oss", "--kv-type", "i4"),
    ("qwen2", *ROLLING),
    ("gemma3", "--kv-type", "i8", *ROLLING),
    ("qwen35", *ROLLING),
    ("llama", "--rope-scaling", "yarn", "--rope-scale", 4),
]


def command(model, *flags):
    return "run", "-m", generated_model(model), "-t", 1, "-n", 6, "--ignore-eos", "--digest", *flags


class Run:
    def __init__(self, *arguments, stdin=""):
        self.log = lib.engine(*command(*arguments), input=stdin).stderr
        self.digests = re.findall(r"^digest: (\w+)$", self.log, re.MULTILINE)
        assert self.digests or not stdin.strip("/clear\n")
        counts = re.search(r"session: (\d+) of the prompt's (\d+) tokens", self.log)
        self.reused, self.prompt = map(int, counts.groups()) if counts else (0, 0)


def new_file(*arguments, **options):
    FILE.unlink(missing_ok=True)
    Run(*arguments, **options)
    return FILE.read_bytes()


def drafts():
    return sorted(lib.TEMP.glob("saved.*"))


def resumes_with_the_same_bits(setup):
    cache = (*setup, "--raw", "--prompt-cache", FILE, "-p")
    saved = new_file(*cache, TEXT)
    assert FILE.stat().st_mode & 0o777 == 0o600 and not drafts()
    count = len(SessionFile.read(FILE).tokens())
    for prompt in (TEXT, TEXT[:-3] + "and another ending"):
        resumed = Run(*cache, prompt, "--prompt-cache-ro", "-b", 33)
        assert resumed.digests == Run(*setup, "--raw", "-p", prompt).digests
        assert resumed.reused >= count - 3 > 250
    # Pages that held other tokens, and a file that grew in two steps, leave no trace.
    new_file(*cache, TEXT[:220], "--kernels", "scalar", "-b", 7)
    assert Run(*cache, TEXT, "-t", 3, "-b", 50, "--draft-min", 3).reused >= 128
    assert FILE.read_bytes() == saved
    chat = (*setup, "--prompt-cache", FILE, "-c", 448)
    alone = new_file(*chat, stdin=TEXT + "\n")
    assert new_file(*chat, stdin=f"{TEXT[::-1]}\n/clear\n{TEXT}\n") == alone


def continues_a_chat(setup):
    turns = TEXT, "And then?", "Why?"
    whole = Run(*setup, "-sys", "Be brief.", "-n", 70, stdin="\n".join(turns)).digests
    in_one_go = new_file(
        *setup, "--session", FILE, "-sys", "Be brief.", "-n", 70, stdin="\n".join(turns)
    )
    FILE.unlink()
    runs = [
        Run(
            *setup,
            "--session",
            FILE,
            "-n",
            70,
            "-p",
            turn,
            *(("-sys", "Be brief.") if i < 2 else ()),
        )
        for i, turn in enumerate(turns)
    ]
    assert [run.digests[0] for run in runs] == whole
    assert all(run.reused > 250 for run in runs[1:])
    assert FILE.read_bytes() == in_one_go
    roles = [message["role"] for message in SessionFile.read(FILE).json(b"CHAT")]
    assert roles == ["system"] + ["user", "assistant"] * 3


for setup in SETUPS:
    name = "_".join(str(word).strip("-") for word in setup)
    lib.run_test(f"session_resumes_with_the_same_bits_{name}", resumes_with_the_same_bits, setup)
    if setup[0] in ("llama", "gemma3", "qwen35"):
        lib.run_test(f"session_continues_a_chat_{name}", continues_a_chat, setup)


@lib.test
def session_keys_and_values_are_what_a_resumed_run_uses():
    raw = ("llama", "--raw", "--session", FILE, "-p", TEXT)
    new_file(*raw)
    expected, file = Run(*raw).digests, SessionFile.read(FILE)
    tag, page = file.records[1]
    file.records[1] = tag, page[:-2] + bytes(2)
    file.write(FILE)
    assert Run(*raw).digests != expected


@lib.test
def session_flags_are_honoured():
    raw = ("llama", "--raw", "--prompt-cache", FILE, "-p", TEXT)
    new_file(*raw, "-n", 0)
    prompt = len(SessionFile.read(FILE).tokens())
    new_file(*raw, "--prompt-cache-all")
    assert len(SessionFile.read(FILE).tokens()) == prompt + 6
    assert "no room for its other" in Run(*raw[:-1], "0: the", "-c", 64, "--session-ro").log

    chat = ("llama", "--session", FILE)
    FILE.write_bytes(b"")
    Run(*chat, "-sys", "One.", "-p", "Hi")
    before = FILE.read_bytes()
    Run(*chat, "--session-ro", stdin="Aside\n/clear\n")
    assert FILE.read_bytes() == before
    Run(*chat, "-sys", "Two.", "-p", "More")
    texts = [message["content"] for message in SessionFile.read(FILE).json(b"CHAT")]
    assert (texts[0], texts[1::2]) == ("Two.", ["Hi", "More"])
    Run(*chat, stdin="/clear\n")
    cleared = SessionFile.read(FILE)
    assert cleared.json(b"CHAT") == [{"role": "system", "content": "Two."}] and not cleared.pages()


@lib.test
def session_answers_have_receipts_that_verify():
    receipt, chat = lib.TEMP / "receipt", ("gemma3", "--session", FILE)
    new_file(*chat, "-p", TEXT)
    assert Run(*chat, "--receipt", receipt, stdin="More\nAgain\nLast\n").reused > 250
    assert "3 answers" in lib.engine("verify", "-m", generated_model("gemma3"), receipt).stdout
    expect_failure("is a session", *command("gemma3", "-p", "x", "--receipt", FILE))


def refused(part, *arguments):
    before = FILE.read_bytes()
    result = lib.engine(*command(*arguments, "--session", FILE, "-p", "x"), check=False)
    last = result.stderr.splitlines()[-1]
    assert result.returncode == 1 and part in last and str(FILE) in last, result.stderr
    assert not result.stdout and FILE.read_bytes() == before and not drafts()


@lib.test
def session_of_another_setup_is_refused_by_name():
    adapter = lib.TEMP / "adapter.gguf"
    lib.run(lib.TOOLS / "make_adapter", generated_model("phi3"), 1, adapter)
    start = {
        path: hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        for path in (adapter, generated_model("phi3"))
    }
    new_file("phi3", "--session", FILE, "-p", "Hi")
    refused(f"another model: its SHA-256 begins {start[generated_model('phi3')]}", "llama")
    refused(f"none where this run has {start[adapter]} at scale 1", "phi3", "--lora", adapter)
    refused("its kv_type is the default, and this run's is i8", "phi3", "--kv-type", "i8")
    refused("holds a conversation", "phi3", "--raw")
    new_file("phi3", "--session", FILE, "-p", "Hi", "--lora", adapter, "--kv-type", "i4")
    refused("at scale 0.5", "phi3", f"--lora-scaled={adapter}:0.5", "--kv-type", "i4")
    refused("its kv_type is i4, and this run's is the default", "phi3", "--lora", adapter)


@lib.test
def session_of_another_version_or_damaged_is_refused():
    good = new_file("llama", "--session", FILE, "-p", TEXT)
    file = SessionFile.read(FILE)
    SessionFile(2, [(b"NEXT", b"anything")]).write(FILE)
    refused("version 2 of the session format", "llama")
    for change, part in [
        ({"arithmetic": 2}, "saved with arithmetic 2"),
        ({"modes": {"unheard_of": "1"}}, "its unheard_of is 1"),
        ({"more": 1}, "a setting that this engine does not know"),
    ]:
        head = json.dumps(file.json(b"HEAD") | change).encode()
        SessionFile(1, [(b"HEAD", head), *file.records[1:]]).write(FILE)
        refused(part, "llama")
    middle = len(good) // 2
    for data, part in [
        (good[:middle], "ends early"),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], "is damaged"),
        (good + b"\n", "more bytes follow"),
        (good.replace(b"\r\n", b"\n"), "not a session file"),
        (good.replace(b"\n", b"\r\n"), "not a session file"),
        (b"\xef\xbb\xbf" + good, "not a session file"),
        (generated_model().read_bytes(), "not a session file"),
    ]:
        FILE.write_bytes(data)
        refused(part, "llama")


@lib.test
def session_with_forged_numbers_out_of_range_is_refused():
    first_row = 8 + 4 * 64
    for setup, tag, at, forged in [
        (("llama",), b"PAGE", 0, b"\1"),
        (("llama",), b"PAGE", 4, b"\x41"),
        (("llama",), b"PAGE", first_row, b"\x2f"),
        (("llama",), b"PAGE", first_row + 1, b"\0\x70" * 2),
        (("llama", "--kv-type", "i8"), b"PAGE", first_row + 1, b"\x7f" * 33),
        (("qwen35",), b"STAT", 7, b"\x7f"),
        (("qwen35",), b"STAT", -1, b"\x7f"),
    ]:
        new_file(*setup, "--session", FILE, "-p", TEXT)
        file = SessionFile.read(FILE)
        index = [found for found, _ in file.records].index(tag)
        contents = bytearray(file.records[index][1])
        at %= len(contents)
        contents[at : at + len(forged)] = forged
        file.records[index] = tag, bytes(contents)
        file.write(FILE)
        refused("has a number out of range", *setup)


@lib.test
def session_flags_that_cannot_be_honoured_are_refused():
    for part, *flags in [
        ("only one of", "--session", FILE, "--prompt-cache", FILE),
        ("needs --session", "--prompt-cache-ro"),
        ("needs --session", "--prompt-cache-all"),
        ("cannot go with", "--session", FILE, "--session-ro", "--prompt-cache-all"),
        ("name of a file", "--session", "-"),
        ("is a directory", "--session", lib.TEMP),
        ("not a regular file", "--session", "/dev/null"),
        ("absent/file", "--session", lib.TEMP / "absent/file"),
        ("absent", "--session", lib.TEMP / "absent", "--session-ro"),
        ("a file each", "--session", lib.TEMP / "both", "--receipt", lib.TEMP / "both"),
        ("a file each", "--session", lib.TEMP / "both", "--receipt", f"{lib.TEMP}/./both"),
    ]:
        expect_failure(part, *command("llama", "-p", "x", *flags))


@lib.test
def links_lose_no_output():
    before = new_file("llama", "--session", FILE, "-p", "Hi")
    link, dangling, here = (lib.TEMP / name for name in ("link", "dangling", "here"))
    for path, target in [(link, FILE), (dangling, "absent"), (here, ".")]:
        path.symlink_to(target)
    for part, *flags in [
        ("link is a symbolic link", "--session", link),
        ("dangling is a symbolic link", "--prompt-cache", dangling),
        ("dangling is a symbolic link", "--receipt", dangling),
        ("a file each", "--prompt-cache", here / "twin", "--receipt", lib.TEMP / "twin"),
    ]:
        expect_failure(part, *command("llama", "-p", "x", *flags))
    assert Run("llama", "--session", link, "--session-ro", "-p", "x").reused
    assert link.is_symlink() and dangling.is_symlink() and FILE.read_bytes() == before
    (lib.TEMP / "apart").mkdir()
    Run("llama", "--session", here / "twin", "--receipt", lib.TEMP / "apart/twin", "-p", "x")


@lib.test
def session_survives_a_full_disk_and_the_answer_is_still_given():
    for model, flags in [("llama", ()), ("gemma3", ()), ("llama", ("--raw",))]:
        before = new_file(model, *flags, "--session", FILE, "-p", "Hi")
        result = lib.engine(
            *command(model, *flags, "--session", FILE, "-p", TEXT),
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        )
        assert result.returncode == 1 and "the session was not saved: cannot write" in result.stderr
        assert result.stdout and FILE.read_bytes() == before and not drafts()


@lib.test
def session_survives_a_kill_and_its_draft_is_swept_later():
    chat = ("gemma3", "--session", FILE, "-c", 1 << 20)
    before = new_file(*chat, "-p", "Hi")
    words = [str(word) for word in (lib.ENGINE, *command(*chat, "-p", TEXT, "-n", -1))]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.read(1)
        process.kill()
    (draft,) = drafts()
    assert FILE.read_bytes() == before and draft.stat().st_mode & 0o777 == 0o600
    bystander = shutil.copy(draft, lib.TEMP / "saved.notes.tmp")
    Run(*chat, "-p", "Hi")
    assert draft.exists(), "another process may be writing it"
    for path in (draft, bystander):
        os.utime(path, (0, time.time() - 7200))
    Run(*chat, "-p", "Hi")
    assert drafts() == [bystander]
    bystander.unlink()
