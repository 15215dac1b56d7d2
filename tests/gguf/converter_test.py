"""`convert` against llama.cpp's converter: the same tensors, settings and vocabulary."""

import contextlib
import io
import runpy
import shutil
import sys
from pathlib import Path

import quick_reader

import lib
from folders import save_sentencepiece

CONVERTER = lib.need_llama_convert()
sys.path[:0] = [str(CONVERTER.parent), str(CONVERTER.parent / "gguf-py")]
np = lib.need_module("numpy")
torch = lib.need_module("torch")
transformers = lib.need_module("transformers")

NORMAL = 1
SMALL = {
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
}
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Keys that only llama.cpp writes, and that change no number and no token.
NOT_WRITTEN = ("general.", "tokenizer.ggml.clean_spaces", "tokenizer.ggml.add_sep_token")


def convert_with_llama_cpp(folder: Path, output: Path):
    """In this process, because importing torch again would be most of the time."""
    sys.argv = [str(CONVERTER), str(folder), "--outfile", str(output), "--outtype", "f16"]
    with contextlib.redirect_stderr(io.StringIO()):
        runpy.run_path(str(CONVERTER), run_name="__main__")


def compare(folder: Path, their_folder: Path | None = None):
    lib.engine("convert", folder, lib.TEMP / "ours.gguf", "--type", "F16")
    convert_with_llama_cpp(their_folder or folder, lib.TEMP / "theirs.gguf")
    metadata, tensors = quick_reader.read(lib.TEMP / "ours.gguf")
    their_metadata, their_tensors = quick_reader.read(lib.TEMP / "theirs.gguf")
    for key, value in their_metadata.items():
        same = key.startswith(NOT_WRITTEN) or metadata.get(key) == value
        assert same, f"{key}: {str(metadata.get(key))[:80]}, not {str(value)[:80]}"
    assert tensors.keys() == their_tensors.keys()
    for name, expected in their_tensors.items():
        if name == "rope_freqs.weight":
            # llama.cpp computes it in float32, rounding at each step; we round once.
            ours, theirs = (np.frombuffer(tensor[2], "<f4") for tensor in (tensors[name], expected))
            assert len(set(theirs)) > 2 and np.allclose(ours, theirs, rtol=2e-6, atol=0)
        else:
            assert tensors[name] == expected, name


def save_model(name: str, config, dtype, **options) -> Path:
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.1)
    model.to(dtype).save_pretrained(lib.TEMP / name, **options)
    return lib.TEMP / name


def save_bpe(folder: Path, vocabulary: str, digits: str):
    """Rebuilds a real tokenizer, because llama.cpp's converter knows one only by its output."""
    fields = quick_reader.read(lib.need_data(f"tokenizers/ggml-vocab-{vocabulary}.gguf"))[0]
    texts, kinds, merges = (
        fields[f"tokenizer.ggml.{key}"] for key in ("tokens", "token_type", "merges")
    )
    tokenizers = lib.need_module("tokenizers")
    steps = tokenizers.pre_tokenizers
    is_llama = vocabulary == "llama-bpe"
    ids = {text: i for i, text in enumerate(texts) if kinds[i] == NORMAL}
    pairs = [tuple(merge.split(" ")) for merge in merges]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, pairs, ignore_merges=is_llama))
    split = steps.Split(tokenizers.Regex(SPLIT.replace("DIGITS", digits)), "isolated")
    byte_level = steps.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = steps.Sequence([split, byte_level])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    first, second = texts[len(ids) : len(ids) + 2]
    tokenizer.add_special_tokens([first, second])
    tokenizer.add_tokens(["<tool_call>", "<|unmarked|>"])
    if is_llama:
        template = tokenizers.processors.TemplateProcessing
        tokenizer.post_processor = template(
            single=f"{first} $A", special_tokens=[(first, len(ids))]
        )
    else:
        tokenizer.normalizer = tokenizers.normalizers.NFC()
        tokenizer.post_processor = tokenizers.processors.ByteLevel()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=first, eos_token=second, chat_template="{{ x }}"
    ).save_pretrained(folder)


@lib.test
def gguf_converts_smollm2_as_llama_cpp_does():
    compare(lib.need_model("SmolLM2-135M-Instruct"))


@lib.test
def gguf_converts_gpt2_as_llama_cpp_does():
    # llama.cpp's converter stops at the attention masks in the published checkpoint.
    folder, without_masks = lib.need_model("gpt2"), lib.TEMP / "gpt2"
    shutil.copytree(folder, without_masks, ignore=shutil.ignore_patterns("*.safetensors"))
    files = lib.need_module("safetensors.numpy")
    weights = files.load_file(folder / "model.safetensors")
    kept = {name: data for name, data in weights.items() if not name.endswith(".attn.bias")}
    files.save_file(kept, without_masks / "model.safetensors")
    compare(folder, without_masks)


@lib.test
def gguf_converts_sharded_llama_with_biases_and_sentencepiece():
    rope = {"rope_type": "linear", "factor": 2.5, "rope_theta": 20000.0}
    config = transformers.LlamaConfig(
        **SMALL, vocab_size=416, attention_bias=True, mlp_bias=True, rope_parameters=rope
    )
    folder = save_model("llama2", config, torch.float32, max_shard_size="100KB")
    assert (folder / "model.safetensors.index.json").exists()
    save_sentencepiece(folder)
    compare(folder)


@lib.test
def gguf_converts_llama3():
    rope = {"rope_type": "llama3", "rope_theta": 5e5, "original_max_position_embeddings": 2048}
    rope |= {"factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    config = transformers.LlamaConfig(**SMALL, vocab_size=128256, head_dim=64, rope_parameters=rope)
    folder = save_model("llama3", config, torch.bfloat16)
    save_bpe(folder, "llama-bpe", r"\p{N}{1,3}")
    compare(folder)


@lib.test
def gguf_converts_qwen2():
    config = transformers.Qwen2Config(**SMALL, vocab_size=151936, tie_word_embeddings=True)
    folder = save_model("qwen2", config, torch.float16)
    save_bpe(folder, "qwen2", r"\p{N}")
    compare(folder)


@lib.test
def gguf_converts_qwen3():
    config = transformers.Qwen3Config(**SMALL, vocab_size=416, head_dim=32)
    folder = save_model("qwen3", config, torch.bfloat16)
    save_sentencepiece(folder)
    compare(folder)
