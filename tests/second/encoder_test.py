"""The engine's encoders against the second implementation, from a receipt's tokens on."""

import json
from hashlib import sha256
from itertools import islice

from encoder import RANK, Encoder
from extremes import scatter
from model_file import ModelFile
from variants import Variant

import lib

TEXTS = "-p", "a", "-p", "The cat sat on the mat, 1 2 3."
QUERY = "-q", "Where?"


def results_match(name, *flags, settings=None, seed=None):
    path, receipt = lib.TEMP / f"{name}.gguf", lib.TEMP / "receipt.json"
    lib.run(lib.TOOLS / "make_model", name, path)
    if settings:
        Variant(name, settings).rewrite(path)
    if seed is not None:
        scatter(path, seed)
    receipt.unlink(missing_ok=True)
    lib.engine("embed", "-m", path, "--receipt", receipt, *TEXTS, *flags)
    replay, encoder = json.loads(receipt.read_text())["replay"], Encoder(ModelFile(path))
    request, ids = replay["request"], iter(replay["prompt_ids"])
    shape = request.get("dimensions"), "unnormalized" not in request
    results = [
        encoder.score(tokens) if encoder.pooling == RANK else encoder.vector(tokens, *shape)
        for tokens in (list(islice(ids, length)) for length in replay["lengths"])
    ]
    assert sha256(b"".join(results)).hexdigest() == replay["digest"]


@lib.test
def second_embeds_with_bert():
    results_match("bert", "-p", "1 2 " * 40)  # two tiles
    results_match("bert", "--no-normalize", settings={"pooling_type": 2})
    results_match("bert", "--dimensions", 7, settings={"pooling_type": 3})
    results_match("bert", settings={"pooling_type": None}, seed=1)


@lib.test
def second_embeds_with_qwen3():
    results_match("qwen3-embed")
    results_match("qwen3-embed", "--no-normalize", settings={"pooling_type": 1}, seed=2)


@lib.test
def second_ranks():
    for name in ("bert-rank", "qwen3-rank"):
        results_match(name, *QUERY)
        results_match(name, *QUERY, seed=3)
