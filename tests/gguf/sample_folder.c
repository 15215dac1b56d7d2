#include "tests/gguf/sample_folder.h"

#include "rt/buffer.h"
#include "rt/fixed/ieee.h"
#include "rt/str.h"

enum { LAYERS = 2, WIDTH = 256, KEYS = 64, FEED_FORWARD = 96, VOCABULARY = 8 };

static const char config[] =
    "{'architectures':['LlamaForCausalLM'],'model_type':'llama','hidden_act':'silu',"
    "'num_hidden_layers':2,'hidden_size':256,'intermediate_size':96,'num_attention_heads':4,"
    "'num_key_value_heads':1,'max_position_embeddings':4096,'rms_norm_eps':1e-05,'vocab_size':8,"
    "'tie_word_embeddings':true,'rope_theta':500000.0,'rope_scaling':{'rope_type':'llama3',"
    "'factor':32.0,'low_freq_factor':1.0,'high_freq_factor':4.0,"
    "'original_max_position_embeddings':1024}}";

static const char tokenizer[] =
    "{'added_tokens':[{'id':4,'content':'<s>','special':true,'lstrip':false},"
    "{'id':5,'content':'<tool>'}],'normalizer':null,'post_processor':null,"
    "'pre_tokenizer':{'type':'ByteLevel','add_prefix_space':false},"
    "'model':{'type':'BPE','vocab':{'a':0,'b':1,'ab':2,'aab':3},'merges':['a b',['a','ab']]}}";

static const char tokenizer_config[] =
    "{'bos_token':'<s>','eos_token':{'content':'<s>'},'chat_template':'{{ x }}\\nend'}";

static Str with_double_quotes(Arena *mem, const char *text)
{
    Buffer out = buffer_make(mem, SIZE_MAX);
    for (; *text; text++)
        buffer_append_byte(&out, *text == '\'' ? '"' : (uint8_t)*text);
    return buffer_str(&out);
}

typedef struct {
    Buffer header, data;
    uint64_t state;
} Checkpoint;

/* Sums of four uniform numbers, about normal, with a rare outlier. No columns makes a vector. */
static void add_tensor(Checkpoint *out, const char *prefix, const char *name, int rows, int columns)
{
    buffer_printf(&out->header, ",\"model.%s%s.weight\":{\"dtype\":\"BF16\",\"shape\":[%d", prefix,
                  name, rows);
    if (columns)
        buffer_printf(&out->header, ",%d", columns);
    buffer_printf(&out->header, "],\"data_offsets\":[%zu,", out->data.len);
    for (int i = 0; i < rows * MAX(columns, 1); i++) {
        out->state = out->state * 6364136223846793005 + 1442695040888963407;
        int64_t sum = -2 * 4095;
        for (int shift = 16; shift < 64; shift += 12)
            sum += (int64_t)(out->state >> shift & 4095);
        uint16_t bits = (uint16_t)ieee_encode(IEEE_BF16, sum, sum % 97 ? -16 : -14);
        buffer_append(&out->data, str_make(&bits, sizeof bits));
    }
    buffer_printf(&out->header, "%zu]}", out->data.len);
}

static Str checkpoint(Arena *mem)
{
    static const char *const layers[LAYERS] = { "layers.0.", "layers.1." };
    Checkpoint out = { buffer_make(mem, SIZE_MAX), buffer_make(mem, SIZE_MAX), 1 };
    buffer_append(&out.header, STR("\0\0\0\0\0\0\0\0{\"__metadata__\":{\"format\":\"pt\"}"));
    add_tensor(&out, "", "embed_tokens", VOCABULARY, WIDTH);
    for (size_t i = 0; i < LAYERS; i++) {
        add_tensor(&out, layers[i], "input_layernorm", WIDTH, 0);
        add_tensor(&out, layers[i], "self_attn.q_proj", WIDTH, WIDTH);
        add_tensor(&out, layers[i], "self_attn.k_proj", KEYS, WIDTH);
        add_tensor(&out, layers[i], "self_attn.v_proj", KEYS, WIDTH);
        add_tensor(&out, layers[i], "self_attn.o_proj", WIDTH, WIDTH);
        add_tensor(&out, layers[i], "post_attention_layernorm", WIDTH, 0);
        add_tensor(&out, layers[i], "mlp.gate_proj", FEED_FORWARD, WIDTH);
        add_tensor(&out, layers[i], "mlp.up_proj", FEED_FORWARD, WIDTH);
        add_tensor(&out, layers[i], "mlp.down_proj", WIDTH, FEED_FORWARD);
    }
    add_tensor(&out, "", "norm", WIDTH, 0);
    buffer_append_byte(&out.header, '}');
    uint64_t json_len = out.header.len - sizeof json_len;
    buffer_append(&out.header, buffer_str(&out.data));
    ASSERT(!out.header.overflow && !out.data.overflow);
    memcpy(out.header.ptr, &json_len, sizeof json_len);
    return buffer_str(&out.header);
}

void sample_folder(Arena *mem, SampleFile files[SAMPLE_FILES])
{
    files[0] = (SampleFile){ "config.json", with_double_quotes(mem, config) };
    files[1] = (SampleFile){ "tokenizer.json", with_double_quotes(mem, tokenizer) };
    files[2] = (SampleFile){ "tokenizer_config.json", with_double_quotes(mem, tokenizer_config) };
    files[3] = (SampleFile){ "model.safetensors", checkpoint(mem) };
}
