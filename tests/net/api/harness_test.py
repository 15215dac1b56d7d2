"""lm-evaluation-harness's `local-completions`, offline: the server is its tokenizer too."""

import json
import os

import lib
from net.serving import COMPLETIONS, serve

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(lib.TEMP / "hub"), "no_proxy": "*"}
lm_eval = lib.need_module("lm_eval")
Instance = lib.need_module("lm_eval.api.instance").Instance
LocalCompletions = lib.need_module("lm_eval.models.openai_completions").LocalCompletionsAPI

NAME = "SmolLM2-135M-Instruct"
MODEL = lib.need_model(f"{NAME}-Q4_K_M.gguf")
QUESTIONS = [
    {"text": "The capital of France is", "choices": ["Rome", "Paris", "Oslo"], "right": 1},
    {"text": "Dogs bark, and cats", "choices": ["meow", "compute", "evaporate"], "right": 0},
    {"text": "Monday, Tuesday, Wednesday,", "choices": ["Sunday", "May", "Thursday"], "right": 2},
]


def instances(kind, *arguments):
    return [Instance(kind, {}, pair, index) for index, pair in enumerate(arguments)]


def harness_runs_a_multiple_choice_task(harness):
    data = lib.TEMP / "questions.jsonl"
    data.write_text("".join(json.dumps(question) + "\n" for question in QUESTIONS))
    task = {
        "task": "facts",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_choice": "choices",
        "doc_to_target": "right",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    }
    manager = lib.need_module("lm_eval.tasks").TaskManager(include_defaults=False)
    results = lm_eval.simple_evaluate(harness, tasks=[task], task_manager=manager)
    assert results["results"]["facts"]["acc,none"] == 1


def harness_finds_its_own_generation_greedy(harness):
    prompt = "Monday, Tuesday,"
    settings = {"until": ["Friday"], "max_gen_toks": 20, "temperature": 0}
    (text,) = harness.generate_until(instances("generate_until", (prompt, settings)))
    assert text == " Wednesday, Thursday, "
    pairs = [(prompt, text.rstrip()), (prompt, " Sunday")]
    (likely, greedy), (unlikely, also) = harness.loglikelihood(instances("loglikelihood", *pairs))
    assert (greedy, also) == (True, False) and 0 > likely > unlikely


with serve(lib.ENGINE, model=MODEL) as server:
    client = LocalCompletions(
        base_url=server.url + COMPLETIONS,
        model=MODEL.stem,
        tokenizer_backend="remote",
        batch_size=2,
        max_retries=1,
    )
    for body in (harness_runs_a_multiple_choice_task, harness_finds_its_own_generation_greedy):
        lib.run_test(body.__name__, body, client)
