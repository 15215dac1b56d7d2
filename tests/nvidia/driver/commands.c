/* Decodes a stream of methods into tasks, and follows what orders them and what the caches hold.
 * A change of subchannel is not taken to order anything. */
#include "tests/nvidia/driver/channel.h"

#define SHARED_WINDOW (4 * GIB)
#define LOCAL_WINDOW  (16 * MIB)

/* The host itself takes the methods below this. The copy engine has a fixed subchannel. */
enum { FIRST_ENGINE_METHOD = 0x100, COPY_SUBCHANNEL = 4, COMPUTE_SUBCHANNEL = 1 };

static void set(Register *target, uint32_t value)
{
    *target = (Register){ value, true };
}

static uint32_t get(Register source, const char *what)
{
    REQUIRE(source.is_set, "%s is used, but was never set", what);
    return source.value;
}

static uint64_t get_address(WideRegister source, const char *what)
{
    uint64_t address = (uint64_t)get(source.high, what) << 32 | get(source.low, what);
    REQUIRE(address < ADDRESS_END, "%s is 0x%llX, past 2^40", what, LONG(address));
    return address;
}

static void check_window(WideRegister window, uint64_t size, const char *name, Span span)
{
    if (!window.high.is_set || !window.low.is_set)
        return;
    uint64_t base = get_address(window, name);
    REQUIRE(base % size == 0, "%s, at 0x%llX, is not aligned to its size", name, LONG(base));
    REQUIRE(!spans_meet((Span){ base, size }, span), "%s covers what is at 0x%llX", name,
            LONG(span.address));
}

void sim_commands_check_windows(const Channel *channel, Span span)
{
    check_window(channel->decoder.shared_window, SHARED_WINDOW, "the shared window", span);
    check_window(channel->decoder.local_window, LOCAL_WINDOW, "the local window", span);
}

static void set_window(Channel *channel, WideRegister *window, uint32_t low)
{
    set(&window->low, low);
    get_address(*window, "a window");
    for (Range *range = channel->uvm->ranges; range; range = range->next)
        sim_commands_check_windows(channel, range->span);
    if (channel->decoder.local_window.low.is_set)
        check_window(channel->decoder.shared_window, SHARED_WINDOW, "the shared window",
                     (Span){ get_address(channel->decoder.local_window, "a window"), 1 });
}

/* Writes that are known to be done can be missing from a cache until it is next invalidated. */
static void wait_for_launches(Channel *channel)
{
    channel->decoder.stale_data |= channel->decoder.launched;
    channel->decoder.launched = false;
    channel->queues[ON_COMPUTE].group++;
}

void sim_commands_settle(Channel *channel)
{
    Decoder *state = &channel->decoder;
    wait_for_launches(channel);
    state->stale_data |= state->copied;
    state->stale_constants |= state->copied;
    state->copied = false;
    channel->queues[ON_COPY].group++;
    simulator.epoch++;
}

static void add_signal(Channel *channel, Engine engine, TaskKind kind, WideRegister address,
                       Register value)
{
    channel->queues[engine].group++;
    Task *task = sim_schedule_add(channel, engine, kind);
    channel->queues[engine].group++;
    task->to = get_address(address, "a semaphore's address");
    task->value = get(value, "a semaphore's value");
    REQUIRE(task->to % 4 == 0, "the semaphore at 0x%llX is unaligned", LONG(task->to));
    sim_channel_reach(channel, (Span){ task->to, 4 }, "a semaphore", NULL);
}

static void drain(Channel *channel, uint32_t data)
{
    Decoder *state = &channel->decoder;
    Record bits;
    abi_open_bits(&bits, "SEM_EXECUTE", &data, sizeof data);
    abi_expect(&bits, HOST_SIGNAL_OPERATION, HOST_RELEASE);
    abi_expect(&bits, HOST_SIGNAL_WAITS, 1);
    abi_close(&bits);
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
        add_signal(channel, engine, TASK_DRAIN, state->host_signal, state->host_value);
    sim_commands_settle(channel);
}

static void bind_class(Channel *channel, uint32_t subchannel, uint32_t class)
{
    REQUIRE(class == CLASS_COMPUTE ? channel->has_compute
                                   : class == CLASS_COPY && channel->has_copy,
            "SET_OBJECT names class 0x%X, which the channel has not allocated", class);
    REQUIRE(subchannel == (class == CLASS_COPY ? COPY_SUBCHANNEL : COMPUTE_SUBCHANNEL),
            "class 0x%X is bound to subchannel %u", class, subchannel);
    channel->decoder.classes[subchannel] = class;
}

static void start_copy(Channel *channel, uint32_t data)
{
    Decoder *state = &channel->decoder;
    Record bits;
    abi_open_bits(&bits, "LAUNCH_DMA", &data, sizeof data);
    uint64_t transfer = abi_take(&bits, COPY_TRANSFER), flushes = abi_take(&bits, COPY_FLUSHES);
    uint64_t signals = abi_take(&bits, COPY_SIGNALS);
    if (transfer) {
        REQUIRE(transfer == TRANSFER_PIPELINED || transfer == TRANSFER_IN_ORDER,
                "LAUNCH_DMA has an unknown transfer type");
        abi_expect(&bits, COPY_FROM_LINEAR, 1);
        abi_expect(&bits, COPY_TO_LINEAR, 1);
        channel->queues[ON_COPY].group += transfer == TRANSFER_IN_ORDER;
        Task *task = sim_schedule_add(channel, ON_COPY, TASK_COPY);
        task->from = get_address(state->from, "a copy's source");
        task->to = get_address(state->to, "a copy's destination");
        task->size = get(state->bytes, "a copy's length");
        Span from = { task->from, task->size }, to = { task->to, task->size };
        REQUIRE(task->size && !spans_meet(from, to),
                "the copy to 0x%llX is empty, or overlaps itself", LONG(task->to));
        task->watches[0] = sim_watch_begin(channel, from);
        state->copied = true;
    }
    if (signals) {
        REQUIRE(signals == SIGNAL_ONE_WORD && flushes,
                "a copy's semaphore must be of one word, and follow a flush");
        add_signal(channel, ON_COPY, TASK_SIGNAL, state->copy_signal, state->copy_value);
    }
    abi_close(&bits);
}

static void start_launch(Channel *channel, uint32_t action)
{
    Decoder *state = &channel->decoder;
    REQUIRE(action == START_FRESH || action == START_PREFETCHED,
            "SEND_SIGNALING_PCAS2_B has action 0x%X, which need not read the descriptor", action);
    get_address(state->shared_window, "the shared window");
    get_address(state->local_window, "the local window");
    Task *task = sim_schedule_add(channel, ON_COMPUTE, TASK_LAUNCH);
    task->from = (uint64_t)get(state->descriptor, "SEND_PCAS_A") << 8;
    task->code_epoch = state->code_epoch;
    task->stale_data = state->stale_data;
    task->stale_constants = state->stale_constants;
    sim_launch_watch(channel, task);
    state->descriptor.is_set = false;
    state->launched = true;
}

static void invalidate(Channel *channel, uint32_t data)
{
    Decoder *state = &channel->decoder;
    Record bits;
    abi_open_bits(&bits, "INVALIDATE_SHADER_CACHES_NO_WFI", &data, sizeof data);
    if (abi_take(&bits, INVALIDATE_CODE))
        state->code_epoch = simulator.epoch;
    state->stale_data &= !abi_take(&bits, INVALIDATE_DATA);
    state->stale_constants &= !abi_take(&bits, INVALIDATE_CONSTANTS);
    abi_close(&bits);
}

/* Unlike the form that is named NO_WFI, this is taken to wait for the launches. */
static void flush(Channel *channel, uint32_t data)
{
    Record bits;
    abi_open_bits(&bits, "INVALIDATE_SHADER_CACHES", &data, sizeof data);
    abi_expect(&bits, FLUSH_WRITES_DATA, 1);
    abi_expect(&bits, FLUSH_DROPS_DATA, 1);
    abi_close(&bits);
    wait_for_launches(channel);
    channel->decoder.stale_data = false;
}

static void signal_launches(Channel *channel, uint32_t data)
{
    Record bits;
    abi_open_bits(&bits, "SET_REPORT_SEMAPHORE_D", &data, sizeof data);
    abi_expect(&bits, COMPUTE_SIGNAL_ONE_WORD, 1);
    abi_close(&bits);
    add_signal(channel, ON_COMPUTE, TASK_SIGNAL, channel->decoder.compute_signal,
               channel->decoder.compute_value);
    wait_for_launches(channel);
}

/* A class and a method as one number. Host methods have class 0. */
#define OF(class, method) ((uint32_t)(class) << 16 | (method))

/* NULL unless the method only sets a register. */
static Register *register_of(Decoder *state, uint32_t method)
{
    /* clang-format off */
    switch (method) {
    case OF(0, HOST_SIGNAL_HIGH):                 return &state->host_signal.high;
    case OF(0, HOST_SIGNAL_LOW):                  return &state->host_signal.low;
    case OF(0, HOST_SIGNAL_VALUE):                return &state->host_value;
    case OF(CLASS_COPY, COPY_SIGNAL_HIGH):        return &state->copy_signal.high;
    case OF(CLASS_COPY, COPY_SIGNAL_LOW):         return &state->copy_signal.low;
    case OF(CLASS_COPY, COPY_SIGNAL_VALUE):       return &state->copy_value;
    case OF(CLASS_COPY, COPY_FROM_HIGH):          return &state->from.high;
    case OF(CLASS_COPY, COPY_FROM_LOW):           return &state->from.low;
    case OF(CLASS_COPY, COPY_TO_HIGH):            return &state->to.high;
    case OF(CLASS_COPY, COPY_TO_LOW):             return &state->to.low;
    case OF(CLASS_COPY, COPY_BYTES):              return &state->bytes;
    case OF(CLASS_COMPUTE, COMPUTE_SIGNAL_HIGH):  return &state->compute_signal.high;
    case OF(CLASS_COMPUTE, COMPUTE_SIGNAL_LOW):   return &state->compute_signal.low;
    case OF(CLASS_COMPUTE, COMPUTE_SIGNAL_VALUE): return &state->compute_value;
    case OF(CLASS_COMPUTE, COMPUTE_SHARED_HIGH):  return &state->shared_window.high;
    case OF(CLASS_COMPUTE, COMPUTE_LOCAL_HIGH):   return &state->local_window.high;
    case OF(CLASS_COMPUTE, COMPUTE_DESCRIPTOR):   return &state->descriptor;
    default:                                      return NULL;
    }
    /* clang-format on */
}

static void run_method(Channel *channel, uint32_t subchannel, uint32_t method, uint32_t data)
{
    Decoder *state = &channel->decoder;
    uint32_t class = method < FIRST_ENGINE_METHOD ? 0 : state->classes[subchannel];
    REQUIRE(class || method < FIRST_ENGINE_METHOD,
            "method 0x%X is sent to subchannel %u, which has no class", method, subchannel);
    Register *plain = register_of(state, OF(class, method));
    if (plain) {
        set(plain, data);
        return;
    }
    switch (OF(class, method)) {
    case OF(0, HOST_SET_OBJECT):
        bind_class(channel, subchannel, data);
        break;
    case OF(0, HOST_SIGNAL):
        drain(channel, data);
        break;
    case OF(CLASS_COPY, COPY_START):
        start_copy(channel, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_START):
        start_launch(channel, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_WAIT):
        wait_for_launches(channel);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_INVALIDATE):
        invalidate(channel, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_FLUSH):
        flush(channel, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_SIGNAL):
        signal_launches(channel, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_SHARED_LOW):
        set_window(channel, &state->shared_window, data);
        break;
    case OF(CLASS_COMPUTE, COMPUTE_LOCAL_LOW):
        set_window(channel, &state->local_window, data);
        break;
    case OF(0, HOST_SIGNAL_VALUE_HIGH):
    case OF(CLASS_COMPUTE, COMPUTE_DROP_HEADERS):
    case OF(CLASS_COMPUTE, COMPUTE_DROP_SCHEDULER):
    case OF(CLASS_COMPUTE, COMPUTE_DROP_SAMPLERS):
        REQUIRE(data == 0, "method 0x%X has 0x%X, not 0", method, data);
        break;
    /* libcuda sends these, and launches are known to work without them. */
    case OF(CLASS_COMPUTE, COMPUTE_QMD_VERSION):
    case OF(CLASS_COMPUTE, COMPUTE_SPA_VERSION):
    case OF(CLASS_COMPUTE, COMPUTE_SM_COUNT):
        break;
    default:
        sim_breach("unknown method 0x%X on subchannel %u", method, subchannel);
    }
}

void sim_commands_decode(Channel *channel, const uint8_t *words, size_t count)
{
    while (count) {
        uint32_t word;
        memcpy(&word, words, sizeof word);
        Record header;
        abi_open_bits(&header, "a command's header", &word, sizeof word);
        abi_expect(&header, HEADER_FORM, FORM_INCREMENTING);
        uint32_t method = 4 * (uint32_t)abi_take(&header, HEADER_METHOD);
        uint32_t subchannel = (uint32_t)abi_take(&header, HEADER_SUBCHANNEL);
        size_t length = abi_take(&header, HEADER_COUNT);
        abi_close(&header);
        REQUIRE(length && length < count, "method 0x%X has %zu words, and its entry %zu more",
                method, length, count - 1);
        for (uint32_t i = 0; i < length; i++) {
            memcpy(&word, words + 4 * (i + 1), sizeof word);
            run_method(channel, subchannel, method + 4 * i, word);
        }
        words += 4 * (length + 1);
        count -= length + 1;
    }
}
