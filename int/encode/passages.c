#include "int/encode/passages.h"

#include "int/decode/prepare.h"
#include "rt/str.h"

enum { PASSAGE_BLOCKS = 3 };

typedef struct {
    const Tokenizer *tok;
    const EncoderRequest *asked;
    size_t vocab, limit;
    Refusal *refusal;
    Arena work;
    /* For ranking: BERT's query, or a causal model's template and how many tokens end it. */
    Tokens query;
    Str template;
    size_t template_closing;

    Tokens all;
    Passages *out;
} Framer;

bool passages_check_kind(Pooling pooling, PromptKind kind, Refusal *refusal)
{
    static const char *const models[] = { "generates text", "gives embeddings", "is a reranker" };
    static const char *const tasks[] = { "generate text", "give embeddings", "rerank" };
    size_t can = pooling == POOLING_RANK ? 2 : pooling != POOLING_NONE;
    size_t asked = kind == PROMPT_RERANK ? 2 : kind == PROMPT_EMBEDDING;
    return can == asked || refuse(refusal, REFUSAL_WRONG_MODEL, "model",
                                  "this model %s, and cannot %s", models[can], tasks[asked]);
}

/* ---- Putting a passage together ---- */

static void append(Framer *f, const int32_t *ids, size_t count)
{
    copy_bytes(f->all.ids + f->all.count, ids, count * sizeof *ids);
    f->all.count += count;
}

static void append_if(Framer *f, bool wanted, int32_t id)
{
    append(f, &id, wanted);
}

static const char *noun(const Framer *f)
{
    return f->out->ranked ? "document" : "input";
}

/* Of an input's `count` tokens, `fixed` cannot be cut. *cut is how many others must be. */
static bool fit(Framer *f, size_t index, size_t count, size_t fixed, size_t *cut)
{
    const EncoderRequest *asked = f->asked;
    Refusal *refusal = f->refusal;
    *cut = count - MIN(count, f->limit);
    f->out->results.cut_tokens += *cut;
    if (*cut && (!asked->truncate || fixed >= f->limit)) {
        refusal->prompt_tokens = count;
        refusal->context = f->limit;
        return refuse(refusal, REFUSAL_CONTEXT_LENGTH, asked->field,
                      "%s %zu has %zu tokens%s, but the context holds %zu; %s", noun(f), index,
                      count, f->out->ranked ? " with the query" : "", f->limit,
                      asked->truncate ? "cutting would leave none of it"
                                      : "shorten it, or ask to truncate");
    }
    if (!count)
        return refuse(refusal, REFUSAL_INVALID, asked->field, "input %zu has no tokens", index);
    return f->all.count + count - *cut <= MAX_INPUT_TOKENS ||
           refuse(refusal, REFUSAL_INVALID, asked->field,
                  "the inputs have over %d tokens in all; send them in several requests",
                  MAX_INPUT_TOKENS);
}

/* A cut falls just before the last `closing` ids. */
static bool add_whole(Framer *f, size_t index, Tokens ids, size_t closing)
{
    size_t cut;
    if (!fit(f, index, ids.count, closing, &cut))
        return false;
    append(f, ids.ids, ids.count - cut - closing);
    append(f, ids.ids + ids.count - closing, closing);
    return true;
}

static bool add_ids(Framer *f, size_t index, Tokens ids)
{
    for (size_t i = 0; i < ids.count; i++)
        if ((size_t)ids.ids[i] >= f->vocab)
            return refuse(f->refusal, REFUSAL_INVALID, f->asked->field,
                          "input %zu has token id %d, but this model's ids are 0 to %zu", index,
                          ids.ids[i], f->vocab - 1);
    return add_whole(f, index, ids, ids.count && ids.ids[ids.count - 1] == tokenizer_eos(f->tok));
}

/* The work arena has room for any text that passed check_sizes. */
static Tokens tokenize(Framer *f, Str text)
{
    Tokens ids;
    ASSERT(tokenizer_encode(f->tok, text, (EncodeOptions){ .parse_control = true }, &f->work, &ids,
                            &f->refusal->error));
    return ids;
}

static bool add_text(Framer *f, size_t index, Str text)
{
    if (!text.len)
        return refuse(f->refusal, REFUSAL_INVALID, f->asked->field, "input %zu is empty", index);
    Tokens ids = tokenize(f, text);
    bool opens = tokenizer_adds_bos(f->tok), closes = tokenizer_adds_eos(f->tok);
    size_t fixed = (size_t)opens + closes, cut;
    if (!fit(f, index, ids.count + fixed, fixed, &cut))
        return false;
    append_if(f, opens, tokenizer_bos(f->tok));
    append(f, ids.ids, ids.count - cut);
    append_if(f, closes, tokenizer_eos(f->tok));
    return true;
}

/* As in Transformers, the longer of the two is cut first, and keeps an odd token. */
static bool add_pair(Framer *f, size_t index, Str document, size_t *first_count)
{
    enum { MARKERS = 3 };
    Tokens first = f->query, second = tokenize(f, document);
    size_t cut;
    if (!fit(f, index, first.count + second.count + MARKERS, MARKERS + 1, &cut))
        return false;
    size_t room = first.count + second.count - cut;
    Tokens *longer = first.count > second.count ? &first : &second;
    Tokens *shorter = longer == &first ? &second : &first;
    shorter->count = MIN(shorter->count, room / 2);
    longer->count = room - shorter->count;
    append_if(f, true, tokenizer_bos(f->tok));
    append(f, first.ids, first.count);
    append_if(f, true, tokenizer_eos(f->tok));
    append(f, second.ids, second.count);
    append_if(f, true, tokenizer_eos(f->tok));
    *first_count = first.count + 2;
    return true;
}

/* Only the template's own text makes control tokens, so a document cannot answer for the model. */
static Tokens fill_template(Framer *f, Str document)
{
    Str template = f->template;
    size_t query_at = str_find(template, STR(RERANK_QUERY));
    size_t document_at = str_find(template, STR(RERANK_DOCUMENT));
    const Str parts[] = { str_slice(template, 0, query_at), f->asked->query,
                          str_slice(template, query_at + STR(RERANK_QUERY).len, document_at),
                          document, str_skip(template, document_at + STR(RERANK_DOCUMENT).len) };
    size_t room = template.len + f->asked->query.len + document.len, len = 0;
    uint8_t *text = ARENA_ARRAY(&f->work, uint8_t, 2 * room);
    ASSERT(text);
    for (size_t i = 0; i < COUNT_OF(parts); len += parts[i++].len) {
        copy_bytes(text + len, parts[i].ptr, parts[i].len);
        memset(text + room + len, i % 2 == 0, parts[i].len);
    }
    Tokens ids;
    ASSERT(tokenizer_encode_marked(f->tok, str_make(text, len), text + room, false, &f->work, &ids,
                                   &f->refusal->error));
    return ids;
}

static bool add_filled(Framer *f, size_t index, Str document)
{
    Tokens ids = fill_template(f, document);
    return add_whole(f, index, ids, MIN(f->template_closing, ids.count));
}

/* ---- The request ---- */

static bool prepare_query(Framer *f)
{
    if (!f->asked->query.len)
        return refuse(f->refusal, REFUSAL_INVALID, "query", "the query is empty");
    if (!f->template.len) {
        f->query = tokenize(f, f->asked->query);
        return true;
    }
    size_t closing_at = str_find(f->template, STR(RERANK_DOCUMENT)) + STR(RERANK_DOCUMENT).len;
    f->template_closing = tokenize(f, str_skip(f->template, closing_at)).count;
    size_t frame = fill_template(f, STR("")).count;
    arena_rewind(&f->work, 0);
    return frame < f->limit ||
           refuse(f->refusal, REFUSAL_CONTEXT_LENGTH, "query",
                  "the query and the model's prompt have %zu tokens, but the context holds %zu",
                  frame, f->limit);
}

static bool add_inputs(Framer *f)
{
    bool ranked = f->out->ranked;
    if (ranked && !prepare_query(f))
        return false;
    size_t mark = arena_mark(&f->work);
    for (size_t i = 0; i < f->asked->count; i++, arena_rewind(&f->work, mark)) {
        const EncoderInput *input = &f->asked->inputs[i];
        size_t index = f->asked->first_index + i, start = f->all.count, first_count = SIZE_MAX;
        if (!(f->template.len  ? add_filled(f, index, input->text)
              : ranked         ? add_pair(f, index, input->text, &first_count)
              : input->ids.ids ? add_ids(f, index, input->ids)
                               : add_text(f, index, input->text)))
            return false;
        f->out->items[i] = (Passage){ .count = f->all.count - start,
                                      .first_count = first_count,
                                      .output_count = f->out->results.per_input,
                                      .normalize = !ranked && !f->asked->unnormalized };
    }
    return true;
}

/* *longest is of the inputs' texts. */
static bool check_sizes(const Framer *f, size_t width, size_t *longest)
{
    const EncoderRequest *asked = f->asked;
    Refusal *refusal = f->refusal;
    if (!asked->count || asked->count > MAX_INPUTS)
        return refuse(refusal, REFUSAL_INVALID, asked->field, "there must be 1 to %d %ss, not %zu",
                      MAX_INPUTS, noun(f), asked->count);
    if (asked->dimensions > width && !f->out->ranked)
        return refuse(refusal, REFUSAL_INVALID, "dimensions",
                      "dimensions is %zu, but this model's vectors have %zu", asked->dimensions,
                      width);
    if (asked->query.len > MAX_INPUT_BYTES)
        return refuse(refusal, REFUSAL_INVALID, "query", "the query is over %d bytes",
                      MAX_INPUT_BYTES);
    for (size_t i = 0; i < asked->count; i++) {
        *longest = MAX(*longest, asked->inputs[i].text.len);
        if (*longest > MAX_INPUT_BYTES)
            return refuse(refusal, REFUSAL_INVALID, asked->field,
                          "%s %zu has %zu bytes, and the limit is %d, even to truncate", noun(f),
                          asked->first_index + i, *longest, MAX_INPUT_BYTES);
    }
    return true;
}

bool passages_prepare(const Target *target, const Request *request, Arena *mem, Passages *out,
                      Tokens *all_ids, Refusal *refusal)
{
    const TextModel *model = target->model;
    const InstanceInfo *info = instance_info(model->instance);
    const EncoderRequest *asked = &request->encoder;
    bool ranked = request->kind == PROMPT_RERANK;
    size_t per_input = ranked ? 1 : asked->dimensions ? asked->dimensions : info->width;
    *out = (Passages){ .ranked = ranked,
                       .results = { .count = asked->count, .per_input = per_input } };
    Framer f = { model->tokenizer,
                 asked,
                 (size_t)tokenizer_vocab_size(model->tokenizer),
                 request_context(target, request),
                 refusal,
                 .out = out };
    size_t longest = 0;
    if (ranked && !info->bidirectional)
        ASSERT(gguf_get_string(model->file, RERANK_TEMPLATE_KEY, GGUF_REQUIRED, &f.template,
                               &refusal->error));
    if (!check_sizes(&f, info->width, &longest))
        return false;
    size_t most_ids = MIN(asked->count * f.limit, (size_t)MAX_INPUT_TOKENS);
    size_t size = most_ids * sizeof(int32_t) + asked->count * sizeof(Passage) +
                  (size_t)PASSAGE_BLOCKS * ARENA_BLOCK_OVERHEAD;
    size_t work = 3 * tokenizer_encode_size(longest + asked->query.len + f.template.len);
    bool ok = reserve_or_refuse(mem, size, refusal) && reserve_or_refuse(&f.work, work, refusal);
    if (ok) {
        f.all.ids = ARENA_ARRAY(mem, int32_t, most_ids);
        out->items = ARENA_ARRAY(mem, Passage, asked->count);
        ASSERT(f.all.ids && out->items);
        ok = add_inputs(&f);
    }
    arena_destroy(&f.work);
    *all_ids = f.all;
    return ok;
}

size_t passages_size(const Passages *prepared)
{
    const Encoded *results = &prepared->results;
    return results->count * (sizeof(Passage) + results->per_input * sizeof(uint32_t)) +
           (size_t)PASSAGE_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

Passages passages_place(const Passages *prepared, const int32_t *all_ids, Arena *mem)
{
    Passages placed = *prepared;
    size_t count = placed.results.count, per_input = placed.results.per_input;
    uint32_t *values = ARENA_ARRAY(mem, uint32_t, count * per_input);
    placed.items = ARENA_ARRAY(mem, Passage, count);
    ASSERT(values && placed.items);
    placed.results.values = values;
    for (size_t i = 0; i < count; all_ids += placed.items[i++].count) {
        placed.items[i] = prepared->items[i];
        placed.items[i].ids = all_ids;
        placed.items[i].output = values + i * per_input;
    }
    return placed;
}
