/* A channel's ring and doorbell. */
#include "tests/nvidia/driver/channel.h"

#include "rt/linux/syscall.h"

enum { FIRST_TOKEN = 0x10007 };

static uint32_t userd_word(const Channel *channel, Place field)
{
    uint32_t word;
    memcpy(&word, channel->userd + abi_offset(field), sizeof word);
    return word;
}

void sim_channel_start(Channel *channel)
{
    static uint32_t channel_count;
    for (size_t i = 0; i < abi_size(USERD); i++)
        REQUIRE(!channel->userd[i], "USERD is not zeroed before its channel is allocated");
    channel->token = FIRST_TOKEN + channel_count++;
    channel->notifier->driver_users++;
    channel->userd_memory->driver_users++;
    channel->ring_watches = simulator_allocate(channel->entries * sizeof *channel->ring_watches);
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++) {
        channel->queues[engine].tasks = os_reserve(MAX_TASKS * sizeof(Task));
        ASSERT(channel->queues[engine].tasks);
    }
}

void sim_channel_end(Channel *channel)
{
    channel->object->parent->channel = NULL;
    sim_uvm_forget_channel(channel);
    sim_memory_drop(channel->notifier);
    sim_memory_drop(channel->userd_memory);
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++)
        os_release(channel->queues[engine].tasks, MAX_TASKS * sizeof(Task));
}

uint8_t *sim_channel_reach(const Channel *channel, Span span, const char *what, Memory **memory)
{
    Range *range = sim_uvm_range_of(channel->uvm, span);
    REQUIRE(range, "%s, 0x%llX bytes at 0x%llX, is unmapped or leaves its mapping", what,
            LONG(span.size), LONG(span.address));
    if (memory)
        *memory = range->memory;
    return range->memory->bytes + (span.address - range->span.address);
}

/* Each step is one to one, so a change to a single word always shows. */
static uint64_t digest(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum = ((sum << 29 | sum >> 35) ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return sum ^ word;
}

Watch sim_watch_begin(const Channel *channel, Span span)
{
    Range *range = sim_uvm_range_of(channel->uvm, span);
    if (!range || !range->memory->cpu_users)
        return (Watch){ 0 };
    const uint8_t *bytes = range->memory->bytes + (span.address - range->span.address);
    return (Watch){ range->memory, span, digest(bytes, span.size), range->memory->copies_in };
}

void sim_watch_end(const Channel *channel, const Watch *watch, const char *what)
{
    if (!watch->memory || watch->memory->copies_in != watch->copies_in)
        return;
    REQUIRE(digest(sim_channel_reach(channel, watch->span, what, NULL), watch->span.size) ==
                watch->digest,
            "%s at 0x%llX was changed after the doorbell, before the GPU had read it", what,
            LONG(watch->span.address));
}

static void decode_entry(Channel *channel, uint32_t index)
{
    Span slot = { channel->ring + (uint64_t)index * ENTRY_BYTES, ENTRY_BYTES };
    uint8_t *entry = sim_channel_reach(channel, slot, "the ring", NULL);
    Record word;
    abi_open_bits(&word, "a ring entry's low word", entry, 4);
    Span commands = { .address = abi_take(&word, ENTRY0_ADDRESS) << 2 };
    abi_close(&word);
    abi_open_bits(&word, "a ring entry's high word", entry + 4, 4);
    commands.address |= abi_take(&word, ENTRY1_ADDRESS) << 32;
    commands.size = 4 * abi_take(&word, ENTRY1_WORDS);
    abi_close(&word);
    REQUIRE(commands.size, "ring entry %u has no commands", index);

    uint8_t *words = sim_channel_reach(channel, commands, "a ring entry's commands", NULL);
    if (simulator.tamper)
        simulator.tamper(SEEN_COMMANDS, 0, words, commands.size);
    channel->ring_watches[index][0] = sim_watch_begin(channel, slot);
    channel->ring_watches[index][1] = sim_watch_begin(channel, commands);
    sim_commands_decode(channel, words, commands.size / 4);
}

void sim_channel_fetch(Channel *channel)
{
    for (; channel->fetched != channel->rung;
         channel->fetched = (channel->fetched + 1) % channel->entries) {
        sim_watch_end(channel, &channel->ring_watches[channel->fetched][0], "a ring entry");
        sim_watch_end(channel, &channel->ring_watches[channel->fetched][1], "a buffer of commands");
    }
    memcpy(channel->userd + abi_offset(USERD_GET), &channel->fetched, sizeof channel->fetched);
}

/* The first half of the submission's tasks will still run. */
static void plan_failure(Channel *channel, uint64_t first_task)
{
    uint64_t submission = simulator.report.submissions;
    if (channel->health != CHANNEL_WORKS ||
        (submission != simulator.settings.fault && submission != simulator.settings.hang))
        return;
    channel->health =
        submission == simulator.settings.fault ? CHANNEL_WILL_FAULT : CHANNEL_WILL_HANG;
    channel->stop_at = first_task + (channel->task_count - first_task) / 2;
}

static void ring_doorbell(Channel *channel)
{
    REQUIRE(channel->is_registered && channel->is_scheduled && channel->uvm->holder->is_open,
            "the doorbell is rung on a channel that is not registered and scheduled");
    REQUIRE(channel->uvm->process == LINUX_CALL(SYS_GETPID), "a channel is used after a fork");
    REQUIRE(channel->health != CHANNEL_STOPPED, "work is submitted after a fault or a hang");
    REQUIRE(userd_word(channel, USERD_PUT) == channel->put,
            "GPPut was set without os_device_store, so it may overtake its entry");
    REQUIRE(channel->put != channel->rung, "the doorbell is rung, but GPPut has not moved");
    for (Object *other = simulator.objects; other; other = other->next)
        REQUIRE(other->class != CLASS_CHANNEL || other->channel == channel ||
                    other->channel->uvm != channel->uvm || sim_schedule_is_empty(other->channel),
                "one channel is given work while another has some, and nothing orders them");
    if (sim_schedule_is_empty(channel))
        sim_commands_settle(channel);
    /* The host may have written anything that it reaches. */
    channel->decoder.stale_data = channel->decoder.stale_constants = true;

    uint64_t first_task = channel->task_count;
    while (channel->rung != channel->put) {
        decode_entry(channel, channel->rung);
        channel->rung = (channel->rung + 1) % channel->entries;
        REQUIRE(channel->rung != channel->fetched, "the ring overflows: GPPut has reached GPGet");
    }
    simulator.report.submissions++;
    plan_failure(channel, first_task);
    channel->just_rung = true;
}

static void see_doorbell(const Object *usermode, uint32_t token)
{
    if (simulator.tamper && !simulator.tamper(SEEN_DOORBELL, 0, (uint8_t *)&token, sizeof token))
        return;
    for (Object *object = simulator.objects; object; object = object->next)
        if (object->class == CLASS_CHANNEL && object->card == usermode->card &&
            object->channel->token == token && object->channel->token_was_read) {
            ring_doorbell(object->channel);
            return;
        }
    sim_breach("the doorbell is rung with 0x%X, which is no channel's token", token);
}

void sim_channel_see_store(volatile uint32_t *word, uint32_t value)
{
    uintptr_t at = (uintptr_t)word;
    for (Object *object = simulator.objects; object; object = object->next) {
        Channel *channel = object->channel;
        if (object->class == CLASS_CHANNEL &&
            at == (uintptr_t)channel->userd + abi_offset(USERD_PUT)) {
            REQUIRE(value < channel->entries, "GPPut is set to %u, past the ring", value);
            channel->put = value;
        }
        if (object->class != CLASS_USERMODE)
            continue;
        uintptr_t offset = at - (uintptr_t)object->memory->bytes;
        if (offset < USERMODE_BYTES) {
            REQUIRE(offset == USERMODE_DOORBELL, "usermode register 0x%zX is written", offset);
            see_doorbell(object, value);
        }
    }
}
