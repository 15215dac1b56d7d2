"""Load, the cache and speculation never change an answer of the real server."""

import re

import serving
from serving import serve

import lib
from bench import chat_client, mixed_load

SMALL_MODEL = "SmolLM2-135M-Instruct-Q4_K_M.gguf"


def metric(server, name):
    text = server.get("/metrics").body.decode()
    return int(re.search(rf"^engine_{name}\b\S* (\d+)$", text, re.MULTILINE)[1])


def check_mixed_load(engine, model, distinct, flags):
    solo = []
    for body in distinct:
        with serve(lib.ENGINE, "--draft-max", 0, "--parallel", 1, model=model) as server:
            solo.append(chat_client.chat(server.port, body))
    assert len({answer.digest for answer in solo}) > len(distinct) // 2
    with serve(engine, "--poison-freed-pages", "-t", 2, *flags, model=model) as server:
        answers = mixed_load.run(server.port, distinct, 0.01)
        serving.until(lambda: server.jobs() == 0)
        assert metric(server, "kv_pages_in_use") == 0
        assert metric(server, "preemptions_total") > 0
        assert metric(server, "cached_tokens_total") > 0
        assert 0 < metric(server, "accepted_tokens_total") < metric(server, "drafted_tokens_total")
    verdict = mixed_load.judge(answers, solo)
    assert verdict.cancelled > 0
    assert (verdict.other_tokens, verdict.other_scores) == (0, 0), verdict
    assert all(answer.digest == solo[i].digest for i, answer in answers if answer.complete)


@lib.test
def serve_64_mixed_requests_equal_their_cold_solo_runs():
    flags = ["-c", 256, "--cache-size", 768, "--draft-min", 1]
    check_mixed_load(lib.ENGINE, lib.need_model(SMALL_MODEL), mixed_load.bodies(16, 48), flags)


@lib.test
def serve_64_mixed_requests_with_a_draft_equal_their_cold_solo_runs_sanitized():
    model = serving.generated_model()
    flags = ["-c", 512, "--cache-size", 1024, "--draft", model, "--draft-min", 2]
    check_mixed_load(lib.HOSTED_ENGINE, model, mixed_load.bodies(64, 150), flags)


@lib.test
def scheduler_flags_that_cannot_be_honoured_are_refused():
    model = serving.generated_model()
    cases = [
        (["--draft", lib.TEMP / "absent.gguf"], "--draft: .*absent.gguf"),
        (["--draft", lib.need_model(SMALL_MODEL)], "--draft: .*vocabulary is not the model's"),
        (["--draft", model, "--draft-max", 0], "cannot honour --draft"),
        (["--draft-min", 5, "--draft-max", 4], "--draft-min 5 is above"),
        (["-c", 512, "--cache-size", 256], "cannot hold one context of 512"),
    ]
    for flags, cause in cases:
        result = lib.engine("serve", "-m", model, "--port", 0, *flags, check=False)
        assert result.returncode == 1, result.stderr
        assert re.search(cause, result.stderr.splitlines()[-1]), result.stderr
