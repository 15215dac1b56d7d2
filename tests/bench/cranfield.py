"""Retrieval on the Cranfield collection: the engine beside sentence-transformers in float32.

    python3 tests/bench/cranfield.py ./engine MODEL.gguf FOLDER CRANFIELD [--reranker GGUF FOLDER]

Exits with 1 unless every cosine is at least 0.9999 and nDCG@10 is within 0.002.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
from sentence_transformers import CrossEncoder, SentenceTransformer

LEAST_COSINE, MOST_NDCG_GAP, DEPTH = 0.9999, 0.002, 10


def texts_of(path: Path, tag: str) -> list[str]:
    """Two abstracts are empty, and become a full stop."""
    found = re.findall(f"<{tag}>(.*?)</{tag}>", path.read_text(), re.DOTALL)
    return [" ".join(text.split()) or "." for text in found]


def judgements(path: Path) -> dict[int, set[int]]:
    """From each query's position to those of its relevant abstracts."""
    relevant: dict[int, set[int]] = {}
    for line in path.read_text().splitlines():
        query, _, document, grade = map(int, line.split())
        if grade > 0:
            relevant.setdefault(query - 1, set()).add(document - 1)
    return relevant


def ndcg(rankings: Sequence[Sequence[int]], relevant: dict[int, set[int]]) -> float:
    discounts = 1 / numpy.log2(numpy.arange(DEPTH) + 2)
    gains = [
        discounts @ [found in wanted for found in rankings[query]] / discounts[: len(wanted)].sum()
        for query, wanted in relevant.items()
    ]
    return float(numpy.mean(gains))


def embed(engine: Path, model: str, texts: list[str], *flags: str) -> Any:
    command = [str(engine), "embed", "-m", model, "--truncate", *flags]
    result = subprocess.run(
        command, input="\n".join(texts), capture_output=True, text=True, check=True
    )
    return numpy.array([json.loads(line) for line in result.stdout.splitlines()])


def best_first(scores: Any) -> Any:
    return numpy.argsort(-scores, kind="stable")[..., :DEPTH]


def compare(name: str, ours: float, theirs: float) -> bool:
    print(f"{name} nDCG@{DEPTH}: engine {ours:.5f}, sentence-transformers {theirs:.5f}")
    return abs(ours - theirs) <= MOST_NDCG_GAP


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", type=lambda path: Path(path).absolute())
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("cranfield", type=Path)
    parser.add_argument("--reranker", nargs=2, help="also reorder each query's best ten with it")
    options = parser.parse_args()
    queries = texts_of(options.cranfield / "cran.qry.xml", "title")
    documents = texts_of(options.cranfield / "cran.all.1400.xml", "text")
    relevant = judgements(options.cranfield / "cranqrel.trec.txt")

    peer = SentenceTransformer(options.folder)
    limit = str(peer.max_seq_length)
    ours = embed(options.engine, options.model, queries + documents, "-c", limit)
    theirs = peer.encode(queries + documents, normalize_embeddings=True).astype(float)
    lengths = numpy.linalg.norm(ours, axis=1) * numpy.linalg.norm(theirs, axis=1)
    cosines = (ours * theirs).sum(axis=1) / lengths
    print(f"{len(cosines)} texts: least cosine {cosines.min():.7f}, mean {cosines.mean():.7f}")
    found = [best_first(side[: len(queries)] @ side[len(queries) :].T) for side in (ours, theirs)]
    close = compare("retrieval", *(ndcg(side, relevant) for side in found))

    if options.reranker:
        model, folder = options.reranker
        scorer = CrossEncoder(folder)
        sides: tuple[list[Any], list[Any]] = [], []
        for query, best in zip(queries, found[1], strict=True):
            texts = [documents[index] for index in best]
            sides[0].append(embed(options.engine, model, texts, "-q", query))
            sides[1].append(scorer.predict([(query, text) for text in texts]))
        scores = numpy.array(sides)
        print(f"{scores[0].size} pairs: scores differ by {abs(scores[0] - scores[1]).max():.4f}")
        orders = [numpy.take_along_axis(found[1], best_first(side), 1) for side in scores]
        close &= compare("reranked", *(ndcg(side, relevant) for side in orders))
    return int(not close or cosines.min() < LEAST_COSINE)


if __name__ == "__main__":
    sys.exit(main())
