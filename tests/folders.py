"""Parts of Hugging Face folders, for the tests that build small models."""

import json
from pathlib import Path

import lib


def save_sentencepiece(folder: Path) -> None:
    """A tokenizer of 402 tokens, trained on a text that does not change."""
    lib.need_module("sentencepiece").SentencePieceTrainer.train(
        input="LICENSE",
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        user_defined_symbols=["<own>"],
        minloglevel=2,
    )
    added = {0: "<unk>", 1: "<s>", 2: "</s>", 400: "<|im_end|>", 401: "two\u2581words"}
    decoder = {i: {"content": text, "special": i < 3} for i, text in added.items()}
    config = {"add_bos_token": True, "added_tokens_decoder": decoder, "chat_template": "{{ x }}"}
    config["tokenizer_class"] = "LlamaTokenizer"
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
