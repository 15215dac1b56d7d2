#include "int/audit/trace.h"

#include "int/model/observer.h"
#include "rt/buffer.h"
#include "rt/decimal.h"
#include "rt/format.h"
#include "rt/version.h"

enum {
    HASH_BYTES = 8,
    VALUE_DECIMALS = 9,     /* enough to tell any two apart */
    THRESHOLD_DECIMALS = 4, /* so that 0.1 reads as it was typed */
    LAYER_OPERATIONS = OPERATION_DOWN - OPERATION_QKV_INPUT + 1,
    OTHER_OPERATIONS = OPERATION_COUNT - LAYER_OPERATIONS,
    RECORD_BYTES = 160,
};

static const char *const operation_names[OPERATION_COUNT] = {
    [OPERATION_EMBEDDING] = "embedding",
    [OPERATION_QKV_INPUT] = "qkv_input",
    [OPERATION_QKV] = "qkv",
    [OPERATION_ATTENTION] = "attention",
    [OPERATION_OUTPUT_INPUT] = "output_input",
    [OPERATION_OUTPUT] = "output",
    [OPERATION_HIDDEN_INPUT] = "hidden_input",
    [OPERATION_ROUTER] = "router",
    [OPERATION_HIDDEN] = "hidden",
    [OPERATION_DOWN_INPUT] = "down_input",
    [OPERATION_DOWN] = "down",
    [OPERATION_LOGITS_INPUT] = "logits_input",
    [OPERATION_LOGITS] = "logits",
};

/* A pass runs an operation for all of its rows, so each position's lines are kept until it ends. */
struct Tracer {
    Instance *instance;
    TraceOptions options;
    Observer observer;
    Buffer *lines;
    size_t first_position, count;
    TraceTotals totals;
};

static void flush(Tracer *tracer)
{
    for (size_t i = 0; i < tracer->count; i++) {
        ASSERT(!tracer->lines[i].overflow);
        tracer->options.write(tracer->options.context, buffer_str(&tracer->lines[i]));
        buffer_clear(&tracer->lines[i]);
    }
    tracer->totals.positions += tracer->count;
    tracer->count = 0;
}

/* Each of these returns how many of the values are saturated. */

static size_t hash_values(Sha256 *hash, const Value *values, size_t count)
{
    size_t saturated = 0;
    for (size_t i = 0; i < count; i++)
        saturated += magnitude(values[i]) >= (uint64_t)VALUE_LIMIT;
    sha256_update(hash, values, count * sizeof *values);
    return saturated;
}

static size_t hash_logits(Sha256 *hash, const int32_t *logits, size_t count)
{
    size_t saturated = 0;
    for (size_t i = 0; i < count; i++)
        saturated += magnitude(logits[i]) >= INT32_MAX;
    sha256_update(hash, logits, count * sizeof *logits);
    return saturated;
}

static size_t hash_operand(Sha256 *hash, const Operand *operand, size_t row)
{
    for (size_t column = 0; column < operand->columns; column += GROUP_COLUMNS) {
        const OperandGroup *group =
            &operand->groups[operand_index(operand, column / GROUP_COLUMNS, row)];
        int32_t step = group->shift + operand->lowest_steps[row];
        sha256_update(hash, &step, sizeof step);
        sha256_update(hash, group->code,
                      MIN(operand->columns - column, (size_t)GROUP_COLUMNS) * sizeof *group->code);
    }
    return 0;
}

static size_t hash_experts(Sha256 *hash, const Dispatch *dispatch, const Layer *layer, size_t row)
{
    size_t saturated = 0;
    for (size_t route = row * dispatch->routes_per_row;
         route < (row + 1) * dispatch->routes_per_row; route++)
        saturated += hash_values(hash, row_values(dispatch->hidden, dispatch->slot_of_route[route]),
                                 layer->experts[dispatch->routes[route].expert].up.rows);
    return saturated;
}

static size_t router_rows(const Layer *layer)
{
    return layer->router.matrix.rows + layer->shared_router.matrix.rows;
}

static size_t hash_result(Sha256 *hash, const Pass *pass, Operation operation, const Layer *layer,
                          size_t row)
{
    const ModelSpec *spec = &pass->model->spec;
    const Value *inner = row_values(pass->inner, row);
    switch (operation) {
    case OPERATION_EMBEDDING:
    case OPERATION_OUTPUT:
    case OPERATION_DOWN:
        return hash_values(hash, row_values(pass->residual, row), spec->width);
    case OPERATION_QKV:
        return hash_values(hash, inner, layer->spec.projected);
    case OPERATION_ATTENTION:
        return hash_values(hash, inner, layer->spec.mixed);
    case OPERATION_ROUTER:
        return hash_values(hash, inner, router_rows(layer));
    case OPERATION_HIDDEN:
        return layer->experts ? hash_experts(hash, &pass->dispatch, layer, row)
                              : hash_values(hash, inner, layer->spec.hidden);
    case OPERATION_LOGITS:
        return hash_logits(hash, pass->rows[row].logits, pass->model->vocabulary);
    default:
        return hash_operand(hash, &pass->operand, row);
    }
}

/* Of equal logits, the lower id ranks first. */
static void write_margin(Tracer *tracer, Buffer *out, const Row *row, size_t vocabulary)
{
    const int32_t *logits = row->logits;
    size_t best = 0, second = vocabulary > 1;
    for (size_t id = 1; id < vocabulary; id++) {
        if (logits[id] > logits[best]) {
            second = best;
            best = id;
        } else if (logits[id] > logits[second]) {
            second = id;
        }
    }
    int64_t margin = (int64_t)logits[best] - logits[second];
    TraceTotals *totals = &tracer->totals;
    totals->least_margin = totals->steps++ ? MIN(totals->least_margin, margin) : margin;
    totals->close_steps += margin < tracer->options.threshold;
    buffer_printf(out, "%u - margin %s %zu %zu\n", row->position,
                  decimal_from_fixed(margin, LOGIT_FRACTION_BITS, MARGIN_DECIMALS).text, best,
                  second);
}

static void write_router_scores(Buffer *out, const Pass *pass, const Layer *layer, size_t row)
{
    const Dispatch *dispatch = &pass->dispatch;
    const Route *route = &dispatch->routes[row * dispatch->routes_per_row],
                *end = route + dispatch->routes_per_row;
    for (size_t e = 0; e < router_rows(layer); e++) {
        buffer_printf(
            out, "%u %zu expert %zu score %s", pass->rows[row].position,
            (size_t)(layer - pass->model->layers), e,
            decimal_from_fixed(row_values(pass->inner, row)[e], VALUE_FRACTION_BITS, VALUE_DECIMALS)
                .text);
        if (route < end && route->expert == e)
            buffer_printf(
                out, " weight %s",
                decimal_from_fixed(route++->weight, VALUE_FRACTION_BITS, VALUE_DECIMALS).text);
        buffer_append_byte(out, '\n');
    }
}

static void write_row(Tracer *tracer, const Pass *pass, Operation operation, const Layer *layer,
                      size_t index)
{
    const Row *row = &pass->rows[index];
    ASSERT(row->position - tracer->first_position < tracer->count);
    Buffer *out = &tracer->lines[row->position - tracer->first_position];
    if (operation == OPERATION_EMBEDDING)
        buffer_printf(out, "%u - token %d\n", row->position, row->token);

    Sha256 hash;
    uint8_t digest[SHA256_BYTES];
    char hex[2 * HASH_BYTES + 1];
    sha256_init(&hash);
    size_t saturated = hash_result(&hash, pass, operation, layer, index);
    sha256_final(&hash, digest);
    format_hex(hex, digest, HASH_BYTES);
    if (layer)
        buffer_printf(out, "%u %zu", row->position, (size_t)(layer - pass->model->layers));
    else
        buffer_printf(out, "%u -", row->position);
    buffer_printf(out, " %s %s", operation_names[operation], hex);
    if (saturated)
        buffer_printf(out, " saturated %zu", saturated);
    buffer_append_byte(out, '\n');
    tracer->totals.saturated += saturated;
    if (operation == OPERATION_ROUTER && tracer->options.router_scores)
        write_router_scores(out, pass, layer, index);
    if (operation == OPERATION_LOGITS)
        write_margin(tracer, out, row, pass->model->vocabulary);
}

static void see(void *context, const Pass *pass, Operation operation, const Layer *layer)
{
    Tracer *tracer = context;
    if (operation == OPERATION_EMBEDDING) {
        flush(tracer);
        tracer->first_position = pass->rows[0].position;
        tracer->count = pass->count;
    }
    for (size_t row = 0; row < pass->count; row++)
        write_row(tracer, pass, operation, layer, row);
}

static PRINTF_LIKE(2, 3) void write_text(const Tracer *tracer, const char *format, ...)
{
    char storage[2 * RECORD_BYTES];
    Buffer line = buffer_fixed(storage, sizeof storage);
    va_list args;
    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);
    tracer->options.write(tracer->options.context, buffer_str(&line));
}

bool trace_start(Instance *instance, const TraceOptions *options, Arena *mem, Tracer **out,
                 Error *err)
{
    const InstanceInfo *info = instance_info(instance);
    size_t rows = MIN(info->batch, info->context);
    if (options->router_scores && !info->experts)
        return fail(err, "the model has no experts, and so no router scores");
    size_t per_layer = LAYER_OPERATIONS + (options->router_scores ? info->experts + 1 : 0);
    size_t room = (info->layers * per_layer + OTHER_OPERATIONS + 2) * RECORD_BYTES;
    Tracer *tracer = *out = ARENA_NEW(mem, Tracer);
    Buffer *lines = ARENA_ARRAY(mem, Buffer, rows);
    uint8_t *storage = arena_array(mem, rows, room);
    if (!tracer || !lines || !storage)
        return fail(err, "no memory to trace %zu positions at once; -b lowers that", rows);
    for (size_t i = 0; i < rows; i++)
        lines[i] = buffer_fixed(storage + i * room, room);
    *tracer =
        (Tracer){ instance, *options, { see, tracer, options->router_scores }, .lines = lines };
    char hex[SHA256_HEX_SIZE];
    format_hex(hex, options->model_sha256, SHA256_BYTES);
    write_text(tracer, TRACE_OPENING " %d arithmetic %d model %s", TRACE_VERSION,
               ARITHMETIC_VERSION, hex);
    for (size_t i = 0; i < options->adapters.count; i++)
        write_text(tracer, " adapter %s", adapter_label(&options->adapters.items[i]).text);
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        DecimalText value = mode_text(&options->modes, mode);
        if (value.len)
            write_text(tracer, " %s %s", mode_name(mode), value.text);
    }
    write_text(tracer, "\n");
    instance_observe(instance, &tracer->observer);
    return true;
}

TraceTotals trace_finish(Tracer *tracer)
{
    instance_observe(tracer->instance, NULL);
    flush(tracer);
    const TraceTotals *totals = &tracer->totals;
    write_text(
        tracer, "end steps %llu threshold %s under %llu saturated %llu\n",
        (unsigned long long)totals->steps,
        decimal_from_fixed(tracer->options.threshold, LOGIT_FRACTION_BITS, THRESHOLD_DECIMALS).text,
        (unsigned long long)totals->close_steps, (unsigned long long)totals->saturated);
    return *totals;
}
