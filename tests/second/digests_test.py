"""The second implementation gives the golden digests by itself, from the request on."""

from pathlib import Path

import modes
import prompt
from answer import Answer
from forward import Model
from model_file import ModelFile
from sampler import Settings, setting
from tokenizer import Tokenizer
from weights import Adapter

import lib

# The request of tests/int/golden.sh, with the defaults of docs/sampling.md.
QUESTION = (
    "Integer sums do not depend on their order, and so one request gives the same bits anywhere."
)
SETTINGS = Settings(setting("0.8"), top_k=40, top_p=setting("0.95"), min_p=setting("0.05"), seed=7)


def gives_digest(name, digest):
    architecture, _, mode = name.partition("+")
    path = lib.TEMP / f"{architecture}.gguf"
    lib.run(lib.TOOLS / "make_model", architecture, path)
    file = ModelFile(path)
    adapters = []
    if mode == "lora":
        lib.run(lib.TOOLS / "make_adapter", path, 1, lib.TEMP / "adapter.gguf")
        adapters.append(Adapter(ModelFile(lib.TEMP / "adapter.gguf"), 2**28))
    messages, flags = [{"role": "user", "content": QUESTION}], []
    if mode == "modes":
        messages.insert(0, {"role": "system", "content": QUESTION})
        flags = lib.run(lib.TOOLS / "make_model", "--modes", architecture).stdout.split()
    tokenizer, model = Tokenizer(file.metadata), Model(file, adapters, modes.of_flags(flags))
    text = prompt.chat_text(file.metadata["tokenizer.chat_template"], messages, {}, "2025-01-01")
    tokens = prompt.encoded(tokenizer, text)
    assert mode != "modes" or len(tokens) > 128, "the window does not roll"
    answer = Answer(tokenizer, tokens, SETTINGS, context=1024, max_tokens=24, ignore_eos=True)
    while not answer.finish():
        tokens = [answer.take(*model(tokens))]
    assert answer.digest.hex() == digest, f"the digest is {answer.digest.hex()}"


for name, golden in map(str.split, Path("tests/int/digests.txt").read_text().splitlines()):
    if not name.endswith("+encoder"):  # encoder_test.py has those
        lib.run_test(
            f"second_implementation_gives_the_digest_of_{name}", gives_digest, name, golden
        )
