/* engine embed: a vector for each text, or with --query a score. */
#include "boot/cmd/open_model.h"
#include "boot/cmd/receipt_file.h"
#include "boot/cmd/text_file.h"
#include "int/decode/runner.h"
#include "rt/decimal.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

#define MAX_FILE_BYTES GIB
/* Of one request's texts. In a receipt, an escape takes six bytes at most. */
#define MAX_GROUP_BYTES (RECORD_MAX_BYTES / 8)

static const Flag prompt = { .names = "-p, --prompt",
                             .value_name = "TEXT",
                             .repeats = true,
                             .help = "a text; may be given several times" };
static const Flag file = { .names = "-f, --file",
                           .value_name = "FILE",
                           .help = "a text on each line of this file; - is stdin (the default)" };
static const Flag whole = { .names = "--whole",
                            .kind = FLAG_SWITCH,
                            .help = "take the file as one text" };
static const Flag query = { .names = "-q, --query",
                            .value_name = "TEXT",
                            .help = "with a reranker: score each text against this" };
static const Flag dimensions = { .names = "--dimensions",
                                 .kind = FLAG_INTEGER,
                                 .value_name = "N",
                                 .min = 1,
                                 .max = INT32_MAX,
                                 .help = "keep only the first N numbers, before normalizing" };
static const Flag unnormalized = { .names = "--no-normalize",
                                   .kind = FLAG_SWITCH,
                                   .help = "do not scale vectors to a length of one" };
static const Flag cut = { .names = "--truncate",
                          .kind = FLAG_SWITCH,
                          .help = "cut a text that is longer than the context, and do not fail" };
static const Flag receipt = { .names = "--receipt",
                              .value_name = "FILE",
                              .help = "write receipts for 'engine verify'" };

static const Flag *const flags[] = { MODEL_FLAGS, &prompt,       &file, &whole,   &query,
                                     &dimensions, &unnormalized, &cut,  &receipt, NULL };

/* ---- Texts ---- */

static bool make_inputs(Arena *mem, size_t count, EncoderInput **out, Error *err)
{
    *out = ARENA_ARRAY(mem, EncoderInput, count);
    return *out || fail(err, "no room for %zu texts", count);
}

/* A blank line is refused, since to skip it would put the later results on the wrong lines. */
static bool read_lines(Str text, Arena *mem, EncoderRequest *asked, Error *err)
{
    EncoderInput *inputs;
    for (Str rest = text; rest.len; asked->count++)
        str_take_until(&rest, '\n');
    if (!make_inputs(mem, asked->count, &inputs, err))
        return false;
    asked->inputs = inputs;
    for (size_t i = 0; i < asked->count; i++) {
        Str line = str_take_until(&text, '\n');
        line.len -= str_ends_with(line, STR("\r"));
        if (!line.len)
            return fail(err, "line %zu is empty; for one text of several lines, give --whole",
                        i + 1);
        inputs[i].text = line;
    }
    return true;
}

static bool read_texts(const Args *args, Arena *mem, EncoderRequest *asked, Error *err)
{
    EncoderInput *inputs;
    Str text = { 0 };
    size_t given = args_count(args, &prompt);
    if (given && (args_given(args, &file) || args_given(args, &whole)))
        return fail(err, "give texts with -p, or in a file, not both");
    if (!given) {
        const char *path = args_given(args, &file) ? args_text(args, &file) : "-";
        if (!text_file_read_up_to(path, MAX_FILE_BYTES, mem, &text, err))
            return false;
        text = text_without_mark(text);
        while (text_without_line_ending(text).len < text.len)
            text = text_without_line_ending(text);
        if (!text.len)
            return fail(err, "there is no text: give -p TEXT or -f FILE, or pipe lines in");
        if (!args_given(args, &whole))
            return read_lines(text, mem, asked, err);
    }
    asked->count = MAX(given, 1);
    if (!make_inputs(mem, asked->count, &inputs, err))
        return false;
    for (size_t i = 0; i < asked->count; i++)
        inputs[i].text = given ? str_from_c(args_nth(args, &prompt, i)) : text;
    asked->inputs = inputs;
    return true;
}

static bool read_request(const Args *args, Arena *mem, Request *out, Error *err)
{
    bool ranks = args_given(args, &query);
    *out = request_defaults();
    out->kind = ranks ? PROMPT_RERANK : PROMPT_EMBEDDING;
    out->encoder = (EncoderRequest){ .query = args_str(args, &query),
                                     .dimensions = (size_t)args_integer(args, &dimensions),
                                     .unnormalized = args_given(args, &unnormalized),
                                     .truncate = args_given(args, &cut) };
    if (ranks && (out->encoder.dimensions || out->encoder.unnormalized))
        return fail(err,
                    "--query gives scores, which --dimensions and --no-normalize cannot change");
    return read_texts(args, mem, &out->encoder, err);
}

/* ---- Results ---- */

static void print_results(const Encoded *results, bool ranked, Arena *mem)
{
    size_t mark = arena_mark(mem);
    Buffer line = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < results->count; i++, buffer_clear(&line)) {
        for (size_t k = 0; k < results->per_input; k++) {
            buffer_append_c(&line, k ? "," : "");
            buffer_append_c(&line, decimal_from_f32(encoded_at(results, i)[k]).text);
        }
        print_out(ranked ? "%.*s\n" : "[%.*s]\n", STR_ARG(buffer_str(&line)));
    }
    arena_rewind(mem, mark);
}

typedef struct {
    Runner runner;
    ReceiptFile *receipts; /* or NULL */
    Arena *mem;
    size_t cut_tokens;
} Session;

static bool answer_group(Session *session, const Request *request, Error *err)
{
    Refusal refusal;
    Job *job = service_submit(session->runner.service, request, &refusal);
    if (!job && refusal.kind == REFUSAL_WRONG_MODEL)
        return fail(err, "%s: %s --query", refusal.error.text,
                    request->kind == PROMPT_RERANK ? "leave out" : "give");
    if (!job)
        return fail(err, "%s", refusal.error.text);
    JobEvent last = runner_finish(&session->runner, job);
    bool ok = (last.kind == EVENT_DONE || fail(err, "%s", last.error->text)) &&
              (!session->receipts || receipt_file_add(session->receipts, job, err));
    if (ok)
        print_results(job_encoded(job), request->kind == PROMPT_RERANK, session->mem);
    session->cut_tokens += job_encoded(job)->cut_tokens;
    job_release(job);
    return ok;
}

static size_t group_count(const EncoderInput *inputs, size_t most)
{
    size_t count = 1, bytes = inputs[0].text.len;
    while (count < most && bytes + inputs[count].text.len <= MAX_GROUP_BYTES)
        bytes += inputs[count++].text.len;
    return count;
}

/* In groups that are within a request's limits, whatever the texts. */
static bool answer_all(Session *session, const TextModel *model, Request request, Error *err)
{
    const EncoderRequest all = request.encoder;
    size_t most = MIN(MAX_INPUT_TOKENS / instance_info(model->instance)->context, MAX_INPUTS);
    bool ok = runner_start(&session->runner, model, 1, err);
    for (size_t done = 0; ok && done < all.count && !print_out_failed();
         done += request.encoder.count) {
        request.encoder.inputs = all.inputs + done;
        request.encoder.count = group_count(all.inputs + done, MIN(all.count - done, most));
        request.encoder.first_index = done + 1;
        ok = answer_group(session, &request, err);
    }
    runner_stop(&session->runner);
    if (ok && session->cut_tokens)
        print_err("note: --truncate cut off %zu tokens\n", session->cut_tokens);
    return ok;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    Request request;
    ModelFlags model_flags;
    ReceiptFile receipts;
    Session session = { .receipts = args_given(args, &receipt) ? &receipts : NULL, .mem = mem };
    if (!model_flags_read(args, mem, &model_flags, err) ||
        !read_request(args, mem, &request, err) ||
        (session.receipts && !receipt_file_start(&receipts, args_text(args, &receipt), mem, err)))
        return false;
    ReceiptLabel label = { .time = os_wall_seconds(), .max_bytes = RECORD_MAX_BYTES };
    request.receipt = session.receipts ? &label : NULL;
    model_flags.kinds = TAKES_ENCODERS;
    TextModel model;
    if (!open_model(args, &model_flags, mem, &model, err))
        return false;
    bool ok = (!session.receipts || gguf_sha256(model.file, NULL, model.identity.sha256, err)) &&
              answer_all(&session, &model, request, err);
    close_model(&model);
    return ok;
}

const Command command_embed = {
    .name = "embed",
    .summary = "turn texts into vectors, or score them against a query",
    .details = "Prints a line for each text, in order: a JSON array of float32, or a score.\n",
    .flags = flags,
    .run = run,
};
