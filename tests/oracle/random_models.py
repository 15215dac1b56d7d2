"""Small models for the oracles, of which no part is ours."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import float32
import torch
import transformers

import folders
import lib

# For some families the converter knows only real vocabularies, whose logits would be slow.
WITH_SENTENCEPIECE = """
import os, runpy, sys
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
from conversion.base import TextModel
TextModel._set_vocab_gpt2 = TextModel._set_vocab_sentencepiece
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def random_model(
    name: str, config: Any, plant: Callable[[str, Any], None] = lambda name, values: None
) -> tuple[Path, Any]:
    """Transformers builds it and llama.cpp's converter writes it, so neither side is ours."""
    converter = lib.need_llama_convert()
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for key, parameter in model.named_parameters():
        values = parameter.data
        if values.dim() == 2:
            values.normal_(0, 1.5 / values.shape[1] ** 0.5)
        else:
            values.normal_(1 if "norm" in key else 0, 0.3)
        plant(key, values)
    folder, file = lib.TEMP / name, lib.TEMP / f"{name}.gguf"
    tensors = model.to(torch.bfloat16).state_dict()  # as these families are published
    if getattr(config, "mtp_num_hidden_layers", 0):  # Transformers builds no such layer
        tensors["mtp.norm.weight"] = torch.ones(config.hidden_size)
    model.save_pretrained(folder, state_dict=tensors)
    folders.save_sentencepiece(folder)
    lib.run(
        sys.executable,
        "-c",
        WITH_SENTENCEPIECE,
        converter,
        folder,
        "--outfile",
        file,
        "--outtype",
        "f32",
    )
    return file, float32.load_folder(folder)
