/* The verify tool. A replay is a job like any other: it is queued, batched and logged. */
#include "int/audit/check.h"
#include "net/api/fields.h"
#include "net/api/mcp.h"
#include "net/api/put.h"
#include "rt/str.h"

/* The event loop compares it, so it must not be slow to parse. */
#define MAX_RECEIPT_BYTES (4 * MIB)

Str mcp_verify_model(const Json *arguments)
{
    const Json *replay = json_get(json_get(arguments, "receipt"), "replay");
    return json_text(json_get(json_get(replay, "model"), "sha256"));
}

static void write_verdict(JsonWriter *w, Verdict verdict, const Error *why)
{
    json_begin_object(w);
    put_text(w, "verdict", verdict_word(verdict));
    put_text(w, "reason", verdict == VERDICT_SAME ? "" : why->text);
    json_end_object(w);
}

/* A copy that outlives the body. */
static bool keep_receipt(const Json *arguments, Arena *keep, const Json **out, ApiError *error)
{
    const Json *given;
    if (!field_of_type(arguments, "receipt", JSON_OBJECT, &given, error))
        return false;
    if (!given)
        return api_refuse(error, "receipt", "give 'receipt'");
    Json *copy = ARENA_NEW(keep, Json);
    Buffer text = buffer_make(keep, MAX_RECEIPT_BYTES);
    json_write_tree(&(JsonWriter){ .out = &text }, given);
    if (text.overflow)
        return api_refuse(error, "receipt",
                          "'receipt' is over %zu MiB; check it with 'engine verify'",
                          MAX_RECEIPT_BYTES / MIB);
    *out = copy;
    return (copy && json_parse(buffer_str(&text), keep, copy, &error->message)) ||
           api_no_memory(error);
}

static Verdict check_request(const Served *served, const Request *request, Error *why)
{
    Refusal refusal;
    Replay actual = { .context = request->replay->context };
    if (!service_check(served->service, request, &actual.prompt.count, &refusal))
        return receipt_refused(&refusal, why);
    /* A replay would log the true prompt, and that entry could never be checked. */
    if (replay_positions(&actual) > served->context)
        return judge(VERDICT_MISMATCH, why,
                     "replay.prompt_ids has %zu ids, but replay.request gives %zu",
                     request->replay->prompt.count, actual.prompt.count);
    return VERDICT_SAME;
}

static Verdict check_replayable(const Served *served, const Receipt *receipt, Error *why)
{
    if (!served || memcmp(served->card.digest, receipt->identity.sha256, SHA256_BYTES) != 0)
        return judge(VERDICT_UNCHECKED, why, "this server has no model with the receipt's SHA-256");
    if (!adapters_equal(&served->model->identity.adapters, &receipt->identity.adapters))
        return judge(VERDICT_UNCHECKED, why, "this server has other adapters; use 'engine verify'");
    if (!model_identities_equal(&served->model->identity, &receipt->identity))
        return judge(VERDICT_UNCHECKED, why,
                     "this server has another template, date, split rule or RoPE scaling; use "
                     "'engine verify'");
    size_t positions = replay_positions(receipt->request.replay);
    if (positions > served->context)
        return judge(VERDICT_UNCHECKED, why,
                     "it needs a context of %zu tokens, and this server has %zu", positions,
                     served->context);
    return served->service ? check_request(served, &receipt->request, why) : VERDICT_SAME;
}

bool mcp_run_verify(const Incoming *in, const Json *arguments, Call *call, JsonWriter *output,
                    ApiError *error)
{
    McpRequest *request = call->reply.notes;
    if (!keep_receipt(arguments, in->keep, &request->claimed, error))
        return false;
    Receipt receipt;
    Error why;
    /* The body's tree has already lost the first of two values under one key. */
    Verdict verdict = json_parse_unique(in->body_text, in->scratch, &(Json){ 0 }, &why)
                          ? receipt_open(request->claimed, in->scratch, &receipt, &why)
                          : VERDICT_MISMATCH;
    if (verdict == VERDICT_SAME)
        verdict = check_replayable(in->served, &receipt, &why);
    if (verdict != VERDICT_SAME) {
        write_verdict(output, verdict, &why);
        return true;
    }
    call->reply.receipt = true;
    return call_set_prompts(call, &receipt.request, 1, in->scratch, error);
}

void mcp_put_verdict(Reply *reply)
{
    const McpRequest *request = reply->options.notes;
    Error why;
    Verdict verdict = receipt_compare(request->claimed, job_receipt(reply->choices->job), &why);
    char storage[8 * sizeof why.text]; /* an escape takes six bytes at most */
    Buffer output = buffer_fixed(storage, sizeof storage);
    write_verdict(&(JsonWriter){ .out = &output }, verdict, &why);
    mcp_put_content(&reply->json, buffer_str(&output));
    json_write_key(&reply->json, "structuredContent");
    json_write_raw(&reply->json, buffer_str(&output));
}
