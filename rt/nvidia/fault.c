#include "rt/nvidia/fault.h"

#include "rt/nvidia/state.h"

/* From nverror.h. */
static const struct {
    uint32_t first, last;
    const char *meaning;
} xids[] = {
    { 13, 13, "an exception in a kernel or its launch" },
    { 31, 31, "an access to a bad address" },
    { 32, 32, "a malformed command stream" },
    { 39, 41, "an error in a copy engine" },
    { 43, 43, "the driver stopped the channel" },
    { 44, 44, "a fault while switching context" },
    { 45, 45, "the channel was removed after an earlier error or a reset" },
    { 48, 48, "an uncorrectable memory error" },
    { 69, 69, "a command that the compute engine refuses" },
    { 70, 72, "an error in a copy engine" },
    { 75, 77, "an error in a copy engine" },
    { 79, 79, "the card has fallen off the bus" },
    { 85, 85, "an error in a copy engine" },
    { 94, 95, "an uncorrectable memory error" },
    { 119, 120, "an error in the card's firmware" },
};

const char *fault_meaning(uint32_t xid)
{
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        if (xid >= xids[i].first && xid <= xids[i].last)
            return xids[i].meaning;
    return "see the kernel's log";
}

bool fault_noticed(Gpu *gpu)
{
    for (size_t i = 0; i < gpu->channel_count; i++) {
        const volatile RmNotification *notification = gpu->channels[i].notification;
        if (!notification->status)
            continue;
        atomic_thread_fence(memory_order_seq_cst); /* the status is written last */
        uint32_t xid = notification->xid;
        Error err;
        error_set(&err, "the GPU faulted with Xid %u: %s", xid, fault_meaning(xid));
        gpu_give_up(gpu, &err);
        return true;
    }
    return false;
}

const Error *gpu_failure(const Gpu *gpu)
{
    return gpu->has_failed ? &gpu->failure : NULL;
}

void gpu_give_up(Gpu *gpu, const Error *cause)
{
    if (!gpu->has_failed)
        gpu->failure = *cause;
    gpu->has_failed = true;
}
