"""`engine run`, from files, pipes and a terminal."""

import math
import os
import pty
import re
import signal
import socket
import subprocess

import sampling_reference
from commands import REAL_MODEL, SavedLogits, base_file, expect_failure, generated_model, temp_file

import lib

MODEL = generated_model()
RUN = ("run", "-m", MODEL, "-n", 12, "--ignore-eos", "--digest")
# With this template, a chat's prompt can be typed as a raw one.
TEMPLATE = temp_file(
    "template", b"{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}{{ end }}\n"
)
CHAT = ("--chat-template-file", TEMPLATE)


def run(*arguments, stdin=b"", engine=lib.ENGINE):
    """The text on stdout, which must be UTF-8, and the digest of each answer."""
    result = lib.run(engine, *RUN, *arguments, text=False, input=stdin)
    digests = re.findall(r"^digest: ([0-9a-f]{64})$", result.stderr.decode(), re.MULTILINE)
    return result.stdout.decode(), digests


def raw(prompt, *arguments):
    return run("--raw", "-p", prompt, *arguments)


def tokenize(text):
    output = lib.engine("tokenize", "-m", MODEL, "-f", temp_file("text", text.encode())).stdout
    return [int(word) for word in output.split()]


def saved_logits(*arguments):
    lib.engine("perplexity", "-m", MODEL, *arguments, "--save-logits", lib.TEMP / "saved")
    return SavedLogits.read(lib.TEMP / "saved")


def logits_after(tokens, vocabulary):
    """Computed in one batch. A base file is the way to hand `perplexity` bare ids."""
    rows = [[-math.log(vocabulary)] * vocabulary] * (len(tokens) - 1 - len(tokens) // 2)
    base = temp_file("base", base_file(len(tokens), tokens, rows))
    return saved_logits("--kl-divergence-base", base).rows[-1]


@lib.test
def run_follows_the_documented_sampler_and_digest():
    prompt = "one two one two"
    vocabulary = saved_logits("-f", temp_file("text", prompt.encode()), "-c", 3).vocabulary
    # Biases leave a range of ordinary tokens, so that the reference need not know the others.
    allowed = range(40, 200)
    bans = [f"--logit-bias={token}-inf" for token in range(vocabulary) if token not in allowed]
    defaults = {"temp": "0.8", "top-k": "40", "top-p": "0.95", "min-p": "0.05", "seed": "0"}
    defaults |= {"repeat-penalty": "1", "frequency-penalty": "0", "presence-penalty": "0"}
    defaults |= {"repeat-last-n": "64"}
    digests = set()
    for changes in [
        {},
        {"temp": "0"},
        {"temp": "1.7", "top-k": "0", "top-p": "1", "min-p": "0", "seed": "-5"},
        {"top-k": "0", "top-p": "0.6", "min-p": "0", "seed": "18446744073709551615"},
        {"temp": "0", "repeat-penalty": "1.3", "frequency-penalty": "-6", "repeat-last-n": "5"},
        {"presence-penalty": "-3", "seed": "7"},
    ]:
        history, chain = tokenize(prompt), bytes(32)
        for _ in range(12):
            logits = logits_after(history, vocabulary)
            chain = sampling_reference.digest_step(chain, logits)
            history.append(sampling_reference.choose(logits, history, defaults | changes, allowed))
        flags = [f"--{name}={value}" for name, value in changes.items()]
        assert raw(prompt, *bans, *flags)[1] == [chain.hex()], changes
        digests.add(chain)
    assert len(digests) == 6


@lib.test
def run_reports_a_fresh_seed_that_repeats_the_answer():
    results = [lib.engine(*RUN, "-p", "hi", "--temp", 5, "--seed", -1) for _ in range(2)]
    seeds = [re.search(r"^seed: (\d+)$", result.stderr, re.MULTILINE)[1] for result in results]
    assert seeds[0] != seeds[1]
    assert run("-p", "hi", "--temp", 5, "--seed", seeds[0])[1][0] in results[0].stderr


@lib.test
def run_prints_the_answer_alone_and_honours_stops():
    text, _ = raw("hi", "-n", 40)
    stop = re.search("[a-z].", text[1:], re.DOTALL)[0].rstrip("\0")
    assert raw("hi", "-n", 40, "-r", "absent", "--stop", stop)[0] == text[: text.index(stop)]
    assert raw("hi", "-n", 0) == ("", ["0" * 64])
    (letter,) = tokenize("a")[-1:]
    assert raw("hi", "-n", 3, "-l", f"{letter}+1000")[0] == "aaa"


@lib.test
def run_says_when_the_context_fills():
    room = len(tokenize("hi")) + 4
    result = lib.engine(*RUN, "--raw", "-p", "hi", "-c", room)
    assert f"context of {room} tokens is full" in result.stderr
    assert raw("hi", "-n", 4)[1][0] in result.stderr


@lib.test
def run_builds_the_chat_from_its_flags():
    arguments = (*CHAT, "--chat-template-kwargs", '{"end": "!"}', "-p", "hi")
    expected = raw("[system:be brief][user:hi]!")
    assert run(*arguments, "-sys", "be brief") == expected
    assert run(*arguments, "-sysf", temp_file("system", b"be brief\n")) == expected
    dated = temp_file("dated", b"\xef\xbb\xbf{{ strftime_now('%d.%m.%Y') }}\r\n")
    assert run("--chat-template-file", dated, "-p", "") == raw("01.01.2025")
    got = run("--chat-template-file", dated, "-p", "", "--chat-template-date", "2030-02-03")
    assert got == raw("03.02.2030")


@lib.test
def run_reads_prompt_files_as_editors_save_them():
    expected = run("-p", "hé")
    for contents in ("hé", "hé\n", "hé\r\n", "\ufeffhé\r\n"):
        assert run("-f", temp_file("prompt", contents.encode())) == expected
    assert run("-f", "-", stdin="hé\n".encode()) == expected
    assert run("-f", temp_file("prompt", "hé\n\n".encode())) != expected


@lib.test
def run_chats_through_a_pipe():
    first = raw("[system:s][user:one]")
    second = raw(f"[system:s][user:one][assistant:{first[0]}][user:two\nlines]")
    lines = b"one\r\n\ntwo\\\nlines\n/clear\none"
    text, digests = run(*CHAT, "-sys", "s", stdin=lines, engine=lib.HOSTED_ENGINE)
    assert text == f"{first[0]}\n{second[0]}\n{first[0]}\n"
    assert digests == first[1] + second[1] + first[1]
    assert run(stdin=b"/exit\nunread\n") == run(stdin=b"") == ("", [])


class Terminal:
    """A chat whose stdin is a terminal."""

    def __init__(self, *arguments):
        self.keyboard, device = pty.openpty()
        command = [str(word) for word in (lib.ENGINE, *RUN, *CHAT, *arguments)]
        self.process = subprocess.Popen(
            command, stdin=device, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
        )
        os.close(device)
        self.until_prompt()

    def until_prompt(self):
        seen = b""
        while not seen.endswith(b"\n> "):
            byte = self.process.stderr.read(1)
            assert byte, seen
            seen += byte
        return seen.decode()

    def type(self, keys):
        os.write(self.keyboard, keys)


@lib.test
def run_at_a_terminal_outlives_a_refused_message():
    chat = Terminal("-c", 64)
    chat.type(b"q z " * 100 + b"\n")
    assert "the context holds 64" in chat.until_prompt()
    chat.type(b"one\n")
    assert raw("[user:one]")[1][0] in chat.until_prompt()
    chat.type(b"\x04")
    assert chat.process.wait() == 0


@lib.test
def run_at_a_terminal_takes_ctrl_c_for_the_answer_and_then_for_itself():
    endless = ("-n", -1, "-c", 100000, "-t", 1)
    chat = Terminal(*endless)
    chat.type(b"one\n")
    chat.process.stdout.read(1)
    chat.process.send_signal(signal.SIGINT)
    assert "is full" not in chat.until_prompt()
    chat.process.send_signal(signal.SIGINT)
    assert chat.process.wait() == 130

    chat = Terminal(*endless)
    chat.type(b"one\n")
    chat.process.stdout.read(1)
    chat.process.terminate()
    assert chat.process.wait() != 0


@lib.test
def run_fails_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    command = [str(word) for word in (lib.ENGINE, *RUN, "-p", "hi")]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert result.returncode == 1 and b"cannot write" in result.stderr


@lib.test
def run_refuses_bad_flags_and_files():
    for part, *arguments in [
        ("--temp must be", "--temp", -1),
        ("--top-p must be", "--top-p", 1.5),
        ("--top-k must be a whole", "--top-k", 2.5),
        ("--repeat-penalty must be", "--repeat-penalty", 0),
        ("--seed must be", "--seed", 2**64),
        ("-n", "-n", -2),
        ("ID+BIAS", "-l", "12"),
        ("token id 9999999", "-l", "9999999+1"),
        ("only one of", "-f", TEMPLATE),
        ("cannot honour -sys", "--raw", "-sys", "x"),
        ("must be an object", "--chat-template-kwargs", "[]"),
        ("--chat-template-kwargs", "--chat-template-kwargs", "{"),
        ("--chat-template-date", "--chat-template-date", "2025-13-01"),
        ("line 2", "--chat-template-file", temp_file("broken", b"\n{% nonsense %}")),
        ("absent", "--chat-template-file", lib.TEMP / "absent"),
        ("absent", "-m", lib.TEMP / "absent"),
        ("half", "-m", temp_file("half", MODEL.read_bytes()[:-1000])),
        ("the context holds 2", "-c", 2),
    ]:
        expect_failure(part, *RUN, "-p", "hi", *arguments)
    expect_failure("needs a prompt", *RUN, "--raw")
    expect_failure("is empty", *RUN, "-f", temp_file("blank", b"\n"))
    expect_failure("UTF-16", *RUN, "-f", temp_file("wide", "hi".encode("utf-16")))
    expect_failure("not UTF-8, from byte 4", *RUN, "-f", temp_file("latin", b"caf\xe9"))
    expect_failure("the context holds 2", *RUN, "-c", 2, stdin="hi\nagain\n")


@lib.test
def run_refuses_files_that_would_silently_change_the_prompt():
    config = temp_file("config", b'\xef\xbb\xbf{"chat_template": "{{ messages }}"}\r\n')
    blank = temp_file("blank", b"\r\n")
    for part, *arguments in [
        ("config is JSON", "-p", "hi", "--chat-template-file", config),
        ("blank is empty", "-p", "hi", "--chat-template-file", blank),
        ("blank is empty", "-p", "hi", "-sysf", blank),
        ("--split-rule needs", "-p", "hi", "--split-rule", ""),
        ("because -f, --file does", "-f", "-", "-sysf", "-"),
        ("because -f, --file does", "-f", "-", "--chat-template-file", "-"),
        ("because the chat does", "-sysf", "-"),
    ]:
        expect_failure(part, *RUN, *arguments, stdin="hi\n")
    assert run("-p", "hi", "-sysf", "-", stdin=b"s\n") == run("-p", "hi", "-sys", "s")


@lib.test
def a_model_error_names_the_file_and_keeps_its_cause():
    for old, new, cause in [
        (b"blk.0.attn_q", b"blk.0.attn_x", "tensor 'blk.0.attn_q.weight' is missing"),
        (b"ggml.tokens", b"ggml.tokenz", "metadata tokenizer.ggml.tokens is missing"),
    ]:
        for name in ("odd.gguf", "long" * 60 + "odd.gguf"):
            model = temp_file(name, MODEL.read_bytes().replace(old, new))
            for command in (["run"], ["bench"], ["perplexity", "-f", TEMPLATE]):
                expect_failure(f"odd.gguf: {cause}", *command, "-m", model)


@lib.test
def run_warns_of_a_context_past_the_trained_length():
    assert "warning" not in lib.engine(*RUN, "-p", "hi", "-c", 1024).stderr
    assert "1025 tokens is more than the 1024" in lib.engine(*RUN, "-p", "hi", "-c", 1025).stderr


@lib.test
def run_reads_a_prompt_from_a_socket_on_stdin():
    theirs, ours = socket.socketpair()
    with theirs, ours:
        ours.sendall(b"one two")
        ours.shutdown(socket.SHUT_WR)
        result = lib.engine(*RUN, "--raw", "-f", "-", stdin=theirs)
    assert result.stdout == lib.engine(*RUN, "--raw", "-p", "one two").stdout


@lib.test
def run_needs_nothing_of_the_stack_limit():
    result = lib.run("sh", "-c", 'ulimit -s 64 && exec "$@"', "sh", lib.ENGINE, *RUN, "-p", "hi")
    assert result.stdout == lib.engine(*RUN, "-p", "hi").stdout


@lib.test
def tokenize_takes_a_dash_for_stdin():
    output = lib.engine("tokenize", "-m", MODEL, "-f", "-", input="one two").stdout
    assert [int(word) for word in output.split()] == tokenize("one two")


@lib.test
def run_holds_a_conversation_with_real_weights():
    model = lib.need_model(REAL_MODEL)
    lines = "What is the capital of France?\nAnd of Italy?\n"
    result = lib.engine("run", "-m", model, "--temp", 0, "-n", 40, input=lines)
    first, second = result.stdout.splitlines()
    assert "Paris" in first and "Rome" in second and "<|" not in result.stdout
