/* The machine's one network: the stack, joined to the card and the clock. It has no thread of its
 * own, and runs while the thread that makes the socket calls waits. */
#ifndef RT_METAL_NET_NETWORK_H
#define RT_METAL_NET_NETWORK_H

#include "rt/metal/net/plan.h"
#include "rt/metal/net/stack.h"

/* ---- For the rest of the platform ---- */

/* So that a bad setting is refused even by a command that never listens. */
MUST_USE bool network_check_settings(Error *err);
/* What a server would take of so much memory, which a model must leave it; 0 with no card. */
size_t network_memory(uint64_t memory);
/* Before the machine stops: delivers what a program that no longer listens has written, as an
 * operating system would after its exit. Waits two seconds at most. */
void network_finish(void);

/* ---- For the socket calls ---- */

MUST_USE bool network_read_plan(NetworkPlan *plan, Error *err);
/* The first call starts the card. Waits for an address; NULL on failure. */
MUST_USE NetStack *network_start(const NetworkPlan *plan, Error *err);
/* Takes the frames that have come, and sends those that are due. */
void network_exchange(void);
/* After an exchange: sleeps until there is cause for another, network_wake or the time-out. */
void network_sleep(uint64_t timeout_ns);
/* From any thread. */
void network_wake(void);

#endif
