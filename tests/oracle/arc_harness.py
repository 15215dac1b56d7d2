"""ARC-Easy by lm-evaluation-harness in float32, beside `engine eval choices`, item by item.

    export PYTHONPATH=tests
    python3 -m oracle.arc_harness score FOLDER arc-easy-test.jsonl harness.jsonl [--limit N]
    engine eval choices -m MODEL.gguf -f arc-easy-test.jsonl --results engine.jsonl
    python3 -m oracle.arc_harness compare harness.jsonl engine.jsonl

`score` runs the harness's own arc_easy task, with only the data's source replaced, and resumes.
`compare` takes the items that both have, and exits with 1 if an accuracy differs by over a point.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from bench.json_lines import Record, replace_lines, whole_lines

ITEMS_PER_SAVE, MOST_GAP = 25, 0.01


def as_published(item: Record) -> Record:
    labels = list("ABCDEFGHIJ"[: len(item["choices"])])
    choices = {"text": item["choices"], "label": labels}
    return {"question": item["question"], "choices": choices, "answerKey": labels[item["answer"]]}


def harness_scores(model: Any, items: list[Record]) -> list[Record]:
    import datasets
    import lm_eval
    import yaml
    from lm_eval.tasks import TaskManager

    task = yaml.safe_load((Path(lm_eval.__file__).parent / "tasks/arc/arc_easy.yaml").read_text())
    test = datasets.Dataset.from_list([as_published(item) for item in items])
    task |= {"training_split": None, "validation_split": None}
    task["custom_dataset"] = lambda **_: datasets.DatasetDict(test=test)
    manager = TaskManager(include_defaults=False)
    results = lm_eval.simple_evaluate(model, tasks=[task], task_manager=manager, bootstrap_iters=0)
    return [
        {
            "scores": [float(score) for score, _ in sample["filtered_resps"]],
            "correct": bool(sample["acc"]),
            "correct_normalized": bool(sample["acc_norm"]),
        }
        for sample in sorted(results["samples"]["arc_easy"], key=lambda sample: sample["doc_id"])
    ]


def score(folder: Path, data: Path, out: Path, limit: int | None) -> int:
    from lm_eval.models.huggingface import HFLM

    items, done = whole_lines(data)[:limit], whole_lines(out)
    model = HFLM(pretrained=str(folder), dtype="float32", device="cpu", batch_size=8)
    while len(done) < len(items):
        for record in harness_scores(model, items[len(done) : len(done) + ITEMS_PER_SAVE]):
            done.append({"item": len(done)} | record)
        replace_lines(out, done)
    return 0


def compare(harness_path: Path, engine_path: Path) -> int:
    pairs = list(zip(whole_lines(harness_path), whole_lines(engine_path)[1:], strict=False))
    if not pairs:
        sys.exit("the two have no item in common")
    gaps = [
        abs(a - b)
        for theirs, ours in pairs
        for a, b in zip(theirs["scores"], ours["scores"], strict=True)
    ]
    print(f"the first {len(pairs)} items")
    print(f"log-likelihood gap: mean {sum(gaps) / len(gaps):.5f}, largest {max(gaps):.5f}")
    status = 0
    for key in ("correct", "correct_normalized"):
        theirs, ours = (sum(pair[side][key] for pair in pairs) / len(pairs) for side in (0, 1))
        differing = sum(a[key] != b[key] for a, b in pairs)
        print(f"{key}: harness {theirs:.2%}, engine {ours:.2%}; {differing} items differ")
        status |= abs(theirs - ours) > MOST_GAP
    return status


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    actions = parser.add_subparsers(dest="action", required=True)
    scoring, comparing = actions.add_parser("score"), actions.add_parser("compare")
    for name in ("folder", "data", "out"):
        scoring.add_argument(name, type=Path)
    scoring.add_argument("--limit", type=int)
    for name in ("harness", "engine"):
        comparing.add_argument(name, type=Path)
    given = parser.parse_args()
    if given.action == "score":
        return score(given.folder, given.data, given.out, given.limit)
    return compare(given.harness, given.engine)


if __name__ == "__main__":
    sys.exit(main())
