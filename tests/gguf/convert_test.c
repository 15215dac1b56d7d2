/* Each case changes one thing in the sample folder. JSON is written here with single quotes. */
#include <unistd.h>

#include "gguf/hf/convert.h"
#include "gguf/hf/vocabulary.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "tests/gguf/sample_folder.h"
#include "tests/harness.h"

static Error err;

static void append_json(Buffer *out, const char *text)
{
    for (size_t i = 0; text[i]; i++)
        buffer_append_byte(out, (uint8_t)(text[i] == '\'' ? '"' : text[i]));
}

static void write_sample(void)
{
    static SampleFile files[SAMPLE_FILES];
    if (!files[0].name)
        sample_folder(test_arena(), files);
    for (size_t i = 0; i < SAMPLE_FILES; i++)
        test_temp_file(files[i].name, files[i].contents);
}

/* With no old text, the new one is the whole file. */
static void edit(const char *name, const char *old_text, const char *new_text)
{
    Buffer old = buffer_make(test_arena(), SIZE_MAX), edited = old;
    Str contents = old_text ? test_read_file(test_temp_path(name)) : STR("");
    append_json(&old, old_text ? old_text : "");
    size_t at = str_find(contents, buffer_str(&old));
    CHECK_MSG(at != STR_NOT_FOUND, "%s lacks %s", name, old_text);
    buffer_append(&edited, str_slice(contents, 0, at));
    append_json(&edited, new_text);
    buffer_append(&edited, str_skip(contents, at + old.len));
    test_temp_file(name, buffer_str(&edited));
}

static bool convert(bool (*progress)(void *, uint64_t, uint64_t))
{
    EncodeOptions options = { .path = test_temp_path("out.gguf"),
                              .pool = pool_create(1),
                              .progress = progress };
    size_t mark = arena_mark(test_arena());
    bool ok = mix_find("BF16", &options.mix, &err) &&
              hf_convert(test_temp_path(""), STR(""), &options, test_arena(), &err);
    arena_rewind(test_arena(), mark);
    pool_destroy(options.pool);
    return ok;
}

static void refused(const char *cause)
{
    CHECK_MSG(!convert(NULL), "no \"%s\"", cause);
    CHECK_CONTAINS(err.text, cause);
}

static Str converted(void)
{
    CHECK_OK(convert(NULL), err);
    return test_read_file(test_temp_path("out.gguf"));
}

typedef struct {
    const char *old_text, *new_text, *cause;
} Case;

static void check_cases(const char *name, const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        write_sample();
        edit(name, cases[i].old_text, cases[i].new_text);
        refused(cases[i].cause);
    }
}

TEST(gguf_convert_refuses_configurations_by_name)
{
    static const Case cases[] = {
        { "'llama'", "'gemma2'", "model_type gemma2" },
        { "ForCausalLM", "ForSequenceClassification", "LlamaForSequenceClassification" },
        { "'silu'", "'gelu'", "hidden_act gelu" },
        { "'llama3'", "'dynamic'", "rope_scaling: type dynamic" },
        { "'rope_type':'llama3',", "", "factor has no rope_type" },
        { "'factor':32.0", "'factor':1e30", "factor is out of range" },
        { "'factor':32.0", "'mrope_section':[1]", "mrope_section" },
        { "500000.0", "0.5", "rope_theta" },
        { "{", "{'partial_rotary_factor':0.5,", "partial_rotary_factor" },
        { "{", "{'quantization_config':{},", "quantization_config" },
        { "{", "{'auto_map':{'AutoModelForCausalLM':'x'},", "auto_map" },
        { "{", "{'layer_types':['sliding_attention'],", "sliding_attention" },
        { "{", "{'attention_bias':true,", "q_proj.bias is missing" },
        { "['LlamaForCausalLM'],'model_type':'llama'",
          "[],'model_type':'mistral','sliding_window':0", "sliding_window" },
        { "['LlamaForCausalLM'],'model_type':'llama'",
          "[],'model_type':'qwen2','use_sliding_window':true", "use_sliding_window" },
        { "'num_attention_heads':4", "'num_attention_heads':0", "num_attention_heads is 0" },
        { "'num_key_value_heads':1", "'num_key_value_heads':3", "not a multiple" },
        { "'num_key_value_heads':1", "'num_key_value_heads':2", "k_proj.weight is 64 x 256" },
        { "'num_hidden_layers':2", "'num_hidden_layers':3",
          "layers.2.input_layernorm.weight is missing" },
        { "'num_hidden_layers':2", "'num_hidden_layers':1",
          "layers.1.input_layernorm.weight has no place" },
        { "'hidden_size':256", "'hidden_size':'256'", "hidden_size is a string" },
        { "1e-05", "-1", "rms_norm_eps is -1" },
        { "true", "false", "lm_head.weight is missing" },
        { "}}", "}", "config.json: " },
        { NULL, "[]", "not an object" },
        { NULL, "", "empty file" },
    };
    check_cases("config.json", cases, COUNT_OF(cases));
}

TEST(gguf_convert_refuses_tokenizers_by_name)
{
    static const Case cases[] = {
        { "'BPE'", "'WordPiece'", "WordPiece" },
        { "'BPE'", "'BPE','end_of_word_suffix':'</w>'", "end_of_word_suffix" },
        { "'BPE'", "'BPE','ignore_merges':true", "ignore_merges" },
        { "'BPE'", "'BPE','byte_fallback':true", "needs tokenizer.model" },
        { "'normalizer':null", "'normalizer':{'type':'Lowercase'}", "Lowercase" },
        { "'post_processor':null", "'post_processor':{'type':'BertProcessing'}", "BertProcessing" },
        { "'post_processor':null",
          "'post_processor':{'type':'TemplateProcessing','single':[{'SpecialToken':{'id':'?'}}]}",
          "adds a bos_token" },
        { "'ByteLevel'", "'Whitespace'", "Whitespace" },
        { "'add_prefix_space':false", "'add_prefix_space':true", "add_prefix_space" },
        { "'type':'ByteLevel'",
          "'type':'Sequence','pretokenizers':[{'type':'Split','behavior':'Isolated','pattern':{'"
          "Regex':'x+'}},{'type':'ByteLevel','use_regex':false}]",
          "qwen35, llama-bpe) splits by x+" },
        { "'aab':3", "'aab':8", "token 8 is outside" },
        { "'aab':3", "'aab':2", "two tokens have the id 2" },
        { "'<tool>'", "'ab'", "two ids to ab" },
        { "'lstrip':false", "'lstrip':true", "<s>: lstrip" },
        { "'a b'", "'ab'", "merge 0" },
        { "['a','ab']", "['a',' b']", "merge 1" },
        { NULL, "version https://git-lfs.github.com/spec/v1\n", "LFS pointer" },
    };
    check_cases("tokenizer.json", cases, COUNT_OF(cases));
}

TEST(gguf_convert_refuses_damaged_weights)
{
    static const Case cases[] = {
        { "'BF16'", "'I16' ", "embed_tokens.weight has type I16" },
        { "[8,256]", "[9,256]", "needs 4608 bytes, but data_offsets span 4096" },
        { "[0,4096]", "[4096,0]", "data_offsets" },
        { "[4096,4608]", "[4000,4512]", "overlaps" },
        { NULL, "version https://git-lfs.github.com/spec/v1\n", "LFS pointer" },
        { NULL, "<html>Not found</html>", "HTML" },
    };
    check_cases("model.safetensors", cases, COUNT_OF(cases));
    write_sample();
    const char *path = test_temp_path("model.safetensors");
    Str whole = test_read_file(path);
    test_temp_file("model.safetensors", str_slice(whole, 0, whole.len - 1));
    refused("its tensors need");
    CHECK_EQ(truncate(path, 100), 0);
    refused("its header needs");

    os_remove(path);
    edit("pytorch_model.bin", NULL, "x");
    refused("pytorch_model.bin is not read");
    edit("model.safetensors.index.json", NULL, "{'weight_map':{'a':'../one'}}");
    refused("not mapped to a file in this folder");
    edit("model.safetensors.index.json", NULL, "{'weight_map':{'a':'one','b':'one','c':'two'}}");
    test_temp_file("one", whole);
    refused("/two");
    test_temp_file("two", whole);
    refused("in two shards");
}

static bool stop_at_once(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    return done == total;
}

TEST(gguf_convert_keeps_the_old_file_and_leaves_no_other_when_it_fails)
{
    write_sample();
    Str before = converted();
    CHECK(!convert(stop_at_once));
    CHECK_CONTAINS(err.text, "interrupted");

    Str weights = test_read_file(test_temp_path("model.safetensors"));
    memset((uint8_t *)weights.ptr + weights.len - 2, 0xff, 2);
    test_temp_file("model.safetensors", weights);
    refused("output_norm.weight holds a NaN");

    Str *names;
    size_t count = 0;
    CHECK_OK(os_list_directory(test_temp_path(""), test_arena(), &names, &count, &err), err);
    CHECK_EQ(count, SAMPLE_FILES + 1);
    CHECK(str_equal(test_read_file(test_temp_path("out.gguf")), before));
}

TEST(gguf_convert_gives_one_file_for_old_and_new_spellings)
{
    write_sample();
    Str expected = converted();
    edit("config.json", "'rope_theta':500000.0,'rope_scaling':{",
         "'rope_parameters':{'rope_theta':5e5,");
    edit("config.json", "{", "\xef\xbb\xbf{\r\n'head_dim': 64,\r\n");
    edit("config.json", "['LlamaForCausalLM'],'model_type':'llama'",
         "['MistralForCausalLM'],'model_type':'mistral','sliding_window':null");
    edit("tokenizer.json", "'a b'", "['a','b']");
    edit("tokenizer.json", ",{'id':5,'content':'<tool>'}", "");
    edit("tokenizer_config.json", NULL, "{'added_tokens_decoder':{'5':{'content':'<tool>'}}}");
    edit("special_tokens_map.json", NULL, "{'bos_token':{'content':'<s>'},'eos_token':'<s>'}");
    edit("chat_template.jinja", NULL, "\xef\xbb\xbf{{ x }}\r\nend");
    CHECK(str_equal(converted(), expected));
}

TEST(gguf_convert_keeps_named_templates_and_further_end_tokens)
{
    write_sample();
    edit("tokenizer_config.json", "'{{ x }}\\nend'",
         "[{'name':'default','template':'d'},{'name':'tool_use','template':'t'}]");
    edit("generation_config.json", NULL, "{'eos_token_id':[4,5]}");
    Str from_list = converted();
    edit("chat_template.jinja", NULL, "d");
    edit("additional_chat_templates/tool_use.jinja", NULL, "t");
    CHECK(str_equal(converted(), from_list));

    Gguf *gguf = NULL;
    CHECK_OK(gguf_open_memory(from_list, &gguf, &err), err);
    CHECK_STR(gguf_find_entry(gguf, "tokenizer.chat_template.tool_use")->value.strings[0], "t");
    CHECK_EQ(gguf_int_at(&gguf_find_entry(gguf, "tokenizer.ggml.eot_token_id")->value, 0), 5);
    gguf_close(gguf);
    edit("generation_config.json", "5", "1,2,3");
    refused("eos_token_id");
}

#define PIECE      "\x0a\x0a\x0a\1a\x15\0\0\x80\xbf\x18\3" /* "a", -1.0, control */
#define TRAINER    "\x12\5\x18\2\x98\2\1"                  /* BPE with byte fallback */
#define NORMALIZER "\x1a\4\x18\0\x20\0"                    /* no prefix, no trimming */

TEST(gguf_sentencepiece_is_read_or_refused_by_name)
{
    static const struct {
        Str model;
        const char *cause;
    } cases[] = {
        { STR_INIT(PIECE "\x12\3\x98\2\1" NORMALIZER), "unigram" },
        { STR_INIT(PIECE "\x12\2\x18\2" NORMALIZER), "byte_fallback" },
        { STR_INIT(PIECE TRAINER), "remove_extra_whitespaces" },
        { STR_INIT(PIECE TRAINER "\x1a\3\x12\1x"), "normalization rule" },
        { STR_INIT(PIECE PIECE TRAINER NORMALIZER), "token 1 is outside" },
        { STR_INIT("\x0a\3\x0a\1\xff" TRAINER NORMALIZER), "piece 0" },
        { STR_INIT(PIECE "\x12\x7f"), "cut off" },
    };
    Vocabulary vocabulary;
    CHECK_OK(vocabulary_create(1, test_arena(), &vocabulary, &err), err);
    CHECK_OK(vocabulary_read_sentencepiece(STR(PIECE TRAINER NORMALIZER), &vocabulary, &err), err);
    CHECK_STR(vocabulary.texts[0], "a");
    CHECK(vocabulary.scores_f32[0] == 0xbf800000 && vocabulary.types[0] == PIECE_CONTROL &&
          !vocabulary.space_prefix);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK(!vocabulary_read_sentencepiece(cases[i].model, &vocabulary, &err));
        CHECK_CONTAINS(err.text, cases[i].cause);
    }
}
