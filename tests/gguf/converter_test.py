"""`convert` against llama.cpp's converter: the same tensors, settings and vocabulary."""

import contextlib
import io
import json
import runpy
import shutil
import sys
from pathlib import Path
from unittest import mock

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


def convert_with_llama_cpp(folder: Path, output: Path, *flags: str):
    """In this process, because importing torch again would be most of the time."""
    sys.argv = [str(CONVERTER), str(folder), "--outfile", str(output), "--outtype", "f16", *flags]
    with contextlib.redirect_stderr(io.StringIO()):
        runpy.run_path(str(CONVERTER), run_name="__main__")


def compare(folder: Path, their_folder: Path | None = None, flags: tuple[str, ...] = ()):
    lib.engine("convert", folder, lib.TEMP / "ours.gguf", "--type", "F16")
    convert_with_llama_cpp(their_folder or folder, lib.TEMP / "theirs.gguf", *flags)
    metadata, tensors = quick_reader.read(lib.TEMP / "ours.gguf")
    their_metadata, their_tensors = quick_reader.read(lib.TEMP / "theirs.gguf")
    for key, value in their_metadata.items():
        same = key.startswith(NOT_WRITTEN) or metadata.get(key) == value
        assert same, f"{key}: {str(metadata.get(key))[:80]}, not {str(value)[:80]}"
    assert tensors.keys() == their_tensors.keys()
    for name, expected in their_tensors.items():
        if name == "rope_freqs.weight" or name.endswith(".ssm_a"):
            # llama.cpp computes these in float32, rounding at each step; we round once.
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


EXPERTS = {"num_experts_per_tok": 2, "vocab_size": 416}
QWEN_EXPERTS = EXPERTS | {"vocab_size": 151936, "num_experts": 5, "moe_intermediate_size": 32}
GRANITE = {"embedding_multiplier": 12.0, "residual_multiplier": 0.22, "logits_scaling": 6.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}


def converts_family(model_type, settings):
    config = transformers.AutoConfig.for_model(model_type, **SMALL, **settings)
    folder = save_model(model_type, config, torch.bfloat16)
    if "qwen" in model_type:
        save_bpe(folder, "qwen2", r"\p{N}")
    else:
        save_sentencepiece(folder)
    compare(folder)


for family, its_settings in {
    "mixtral": EXPERTS | {"num_local_experts": 8},
    "qwen2_moe": QWEN_EXPERTS | {"shared_expert_intermediate_size": 128},
    "qwen3_moe": QWEN_EXPERTS | {"norm_topk_prob": True, "head_dim": 32, "rope_parameters": YARN},
    "granite": GRANITE | {"vocab_size": 416, "attention_multiplier": 0.0625},
    "granitemoe": GRANITE | EXPERTS | {"num_local_experts": 6, "attention_multiplier": 0.0625},
}.items():
    lib.run_test(f"gguf_converts_{family}", converts_family, family, its_settings)


@lib.test
def gguf_converts_qwen3():
    config = transformers.Qwen3Config(**SMALL, vocab_size=416, head_dim=32)
    folder = save_model("qwen3", config, torch.bfloat16)
    save_sentencepiece(folder)
    compare(folder)


WIDE = SMALL | {"vocab_size": 416, "hidden_size": 256, "pad_token_id": 0, "eos_token_id": 2}


def save_family(name, model_type, **settings) -> Path:
    config = transformers.AutoConfig.for_model(model_type, **WIDE | settings)
    folder = save_model(name, config, torch.bfloat16)
    save_sentencepiece(folder)
    return folder


def with_sentencepiece():
    """For some families the converter knows only real vocabularies, which are slow."""
    model = lib.need_module("conversion.base").TextModel
    return mock.patch.object(model, "_set_vocab_gpt2", model._set_vocab_sentencepiece)


@contextlib.contextmanager
def editing(path: Path):
    content = json.loads(path.read_text())
    yield content
    path.write_text(json.dumps(content))


def rewrite_weights(folder: Path, change):
    files = lib.need_module("safetensors.torch")
    path = folder / "model.safetensors"
    files.save_file(change({k: v.clone() for k, v in files.load_file(path).items()}), path)


def check_mixes(*flags):
    """Of the file that llama.cpp last wrote. Ours, which has more keys, must run."""
    lib.engine("run", "-m", lib.TEMP / "ours.gguf", "-p", "a", "-n", 1, "-c", 64)
    source, reader = lib.TEMP / "theirs.gguf", lib.need_module("gguf").GGUFReader
    for mix in ("Q4_K_M", "Q4_K_S"):
        files = lib.TEMP / "our-mix.gguf", lib.TEMP / "their-mix.gguf"
        lib.engine("quantize", source, files[0], mix, *flags)
        lib.run(lib.need_tool("llama-quantize"), *flags, source, files[1], mix, 1)
        ours, theirs = ({t.name: t.tensor_type for t in reader(f).tensors} for f in files)
        assert ours == theirs, ours.items() - theirs.items()


def check_refused(folder: Path, cases):
    path = folder / "config.json"
    original = path.read_text()
    for change, part in cases:
        path.write_text(json.dumps(json.loads(original) | change))
        lib.expect_refusal(part, lib.ENGINE, "convert", folder, lib.TEMP / "refused.gguf")
    path.write_text(original)


def wrap_for_images(folder: Path, model_type, class_name, rename, others, left_out=()):
    """Rearranges a text model as its family's larger checkpoints are, which must change nothing."""
    with editing(folder / "config.json") as config:
        text = {key: value for key, value in config.items() if key not in left_out}
        config.clear()
        config.update(model_type=model_type, architectures=[class_name], text_config=text)
    extra = {name: torch.ones(2) for name in others}
    rewrite_weights(folder, lambda weights: {rename(k): v for k, v in weights.items()} | extra)
    lib.engine("convert", folder, lib.TEMP / "wrapped.gguf", "--type", "F16")
    assert (lib.TEMP / "wrapped.gguf").read_bytes() == (lib.TEMP / "ours.gguf").read_bytes()


@lib.test
def gguf_converts_gemma3():
    stretch = {"rope_type": "linear", "factor": 8.0}
    folder = save_family("gemma3", "gemma3_text", num_hidden_layers=7, sliding_window=512)
    with editing(folder / "config.json") as config:
        config["rope_parameters"]["full_attention"] |= stretch
    with editing(folder / "tokenizer_config.json") as config:
        config["added_tokens_decoder"]["416"] = {"content": "<image_soft_token>", "special": True}
    compare(folder)
    check_mixes()
    uneven = ["sliding_attention", "full_attention"] + 5 * ["sliding_attention"]
    refused = [
        ({"query_pre_attn_scalar": 100}, "query_pre_attn_scalar is 100"),
        ({"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ({"layer_types": uneven}, "even intervals"),
    ]
    check_refused(folder, refused)
    with editing(folder / "config.json") as config:
        config["rope_scaling"] = stretch
    published_without = ("rope_parameters", "layer_types", "head_dim", "query_pre_attn_scalar")
    wrap_for_images(
        folder,
        "gemma3",
        "Gemma3ForConditionalGeneration",
        lambda name: f"language_model.{name}",
        ["vision_tower.x", "multi_modal_projector.x"],
        (*published_without, "rms_norm_eps", "tie_word_embeddings"),
    )


@lib.test
def gguf_converts_phi3():
    def save(name, **settings):
        folder = save_family(name, "phi3", **settings)
        with editing(folder / "tokenizer_config.json") as config:
            del config["added_tokens_decoder"]["401"]
            config["added_tokens_decoder"]["400"] |= {"rstrip": True, "special": True}
        return folder

    compare(save("phi3"))
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "partial_rotary_factor": 0.75}
    rope |= {"short_factor": [1 + i / 7 for i in range(24)], "long_factor": [*range(1, 25)]}
    sizes = {"max_position_embeddings": 131072, "sliding_window": 262144}
    folder = save("phi3-long", rope_parameters=rope, **sizes)
    compare(folder)
    check_mixes()
    check_refused(folder, [({"rope_parameters": rope | {"long_factor": [1]}}, "list of 24")])


@lib.test
def gguf_converts_gpt_oss():
    sizes = {"hidden_size": 288, "intermediate_size": 1024, "num_local_experts": 5}
    folder = save_family("gpt-oss", "gpt_oss", **sizes)

    def pack(weights):
        for name in [name for name in weights if name.endswith("_proj")]:
            experts, inputs, rows = weights.pop(name).shape
            shape = (experts, rows, inputs // 32)
            weights[f"{name}_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            weights[f"{name}_scales"] = torch.randint(115, 125, shape, dtype=torch.uint8)
        return weights

    with with_sentencepiece():
        compare(folder)
        check_mixes()
        check_refused(folder, [({"swiglu_limit": 8.0}, "swiglu_limit = 8.0")])
        rewrite_weights(folder, pack)
        with editing(folder / "config.json") as config:
            config["quantization_config"] = {"quant_method": "mxfp4"}
        compare(folder)
    check_mixes("--allow-requantize")
    lib.engine("quantize", lib.TEMP / "ours.gguf", lib.TEMP / "kept.gguf", "F16")
    kept, ours = (quick_reader.read(lib.TEMP / name)[1] for name in ("kept.gguf", "ours.gguf"))
    assert kept == ours


@lib.test
def gguf_converts_qwen35():
    heads = {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "head_dim": 64}
    sizes = {"linear_key_head_dim": 128, "linear_value_head_dim": 128, "num_hidden_layers": 5}
    folder = save_family("qwen35", "qwen3_5_text", **heads, **sizes)
    with with_sentencepiece():
        compare(folder, flags=("--no-mtp",))
        # The released llama-quantize does not know the joined matrices.
        model = lib.need_module("conversion.qwen").Qwen3_5TextModel
        with mock.patch.object(model, "_SHARED_INPUT_MERGES", ()):
            convert_with_llama_cpp(folder, lib.TEMP / "theirs.gguf", "--no-mtp")
    check_mixes()
    check_refused(folder, [({"linear_num_key_heads": 3}, "in_proj_qkv.weight is not 1536 x 256")])
    wrap_for_images(
        folder,
        "qwen3_5",
        "Qwen3_5ForConditionalGeneration",
        lambda name: name.replace("language_model.", "").replace("model.", "model.language_model."),
        ["model.visual.x", "mtp.fc.weight"],
    )


def split_rule_is_named(name, pattern):
    """The pattern is from the family's own library, and `tokenizers` gives the ids."""
    tokenizers = lib.need_module("tokenizers")
    steps = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    split = steps.Split(tokenizers.Regex(pattern()), "isolated")
    tokenizer.pre_tokenizer = steps.Sequence([split, steps.ByteLevel(False, use_regex=False)])
    text = Path("LICENSE").read_text() + " camelCase it's e\u0301!\n/ 12345"
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=416, initial_alphabet=steps.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([text], trainer)
    folder = save_model(
        f"split-{name}", transformers.LlamaConfig(**SMALL, vocab_size=416), torch.float16
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    file = lib.TEMP / "ours.gguf"
    lib.engine("convert", folder, file, "--type", "F16")
    assert quick_reader.read(file)[0]["tokenizer.ggml.pre"] == name
    ids = lib.engine("tokenize", "-m", file, "-p", text).stdout.split()
    assert [*map(int, ids)] == tokenizer.encode(text).ids


def gpt_4o_pattern():
    encodings = lib.need_module("tiktoken_ext.openai_public")
    with mock.patch.object(encodings, "load_tiktoken_bpe"):  # which would download
        return encodings.o200k_base()["pat_str"]


def qwen35_pattern():
    return lib.need_module("transformers.models.qwen3_5.tokenization_qwen3_5").PRETOKENIZE_REGEX


for rule, its_pattern in (("gpt-4o", gpt_4o_pattern), ("qwen35", qwen35_pattern)):
    lib.run_test(f"gguf_names_the_split_rule_{rule}", split_rule_is_named, rule, its_pattern)
