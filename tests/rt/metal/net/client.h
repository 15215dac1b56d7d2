/* A plain TCP client for the simulated network, which shares no logic with the stack. It sends one
 * stream, takes another, and checks every segment that the stack lets out. */
#ifndef TESTS_RT_METAL_NET_CLIENT_H
#define TESTS_RT_METAL_NET_CLIENT_H

#include "tests/rt/metal/net/script.h"

/* Positions count from a side's first byte of data; its FIN is at its length. */
typedef struct {
    TcpRoute route;
    uint32_t own_base;
    uint16_t mss;
    int64_t capacity, send_len, receive_len;
    bool closes_last;  /* its FIN waits for the stack's */
    bool is_secretive; /* it tells of a reopened window only when asked */
    void (*emit)(const TcpSegment *segment);

    bool saw_syn, connected;
    uint32_t our_base;
    int64_t acked, next, highest, limit; /* of what it sends */
    int64_t received, consumed;
    bool *has;
    int64_t our_edge, our_highest; /* the farthest that the stack has offered, and sent */
    uint64_t deadline;
    size_t repeats, closed_windows, our_closed_windows;
} SimClient;

/* As the segment leaves the stack, before the network can harm it. */
void sim_client_check(SimClient *client, const TcpSegment *segment);
void sim_client_receive(SimClient *client, const TcpSegment *segment, uint64_t now);
/* Reads what has come, if it may, and sends what is due. */
void sim_client_run(SimClient *client, bool may_read, uint64_t now);
bool sim_client_is_done(const SimClient *client);

#endif
