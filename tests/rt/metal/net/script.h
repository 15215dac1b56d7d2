/* For tests that play the other machines themselves, frame by frame, on a clock of their own. */
#ifndef TESTS_RT_METAL_NET_SCRIPT_H
#define TESTS_RT_METAL_NET_SCRIPT_H

#include "tests/harness.h"
#include "tests/rt/metal/net/frames.h"

#define MS     NS_PER_MS
#define SECOND NS_PER_SECOND

enum { SCRIPT_MSS = 1000, SCRIPT_WINDOW = 60000 };

typedef struct {
    NetStack *stack;
    Tcp *tcp;
    uint64_t now;
    Frame frame; /* the last that left */
} Script;

extern Script script;

/* With a fixed address, its announcements are over. */
void script_start(size_t connections, uint32_t buffer_bytes, bool uses_dhcp);
void script_deliver(Frame frame);
/* The next frame, in script.frame. The second form answers ARP and goes on. */
bool script_next_frame(void);
bool script_next_packet(void);
/* Moves the clock to the stack's deadlines until a packet leaves, and returns how far. If none
 * ever will, it stops at the last deadline and returns OS_FOREVER. */
uint64_t script_await_packet(void);
/* The TCP segment in script.frame. */
TcpSegment script_segment(void);

/* One client. In the calls below, each side's sequence numbers count from its first byte of data,
 * and that byte's value is stream_byte(0). */
typedef struct {
    TcpRoute route;
    uint32_t own_base, our_base;
    uint16_t window;
    TcpConnection *connection; /* the program's end */
} Caller;

uint8_t stream_byte(uint64_t offset);

Caller caller_make(uint16_t port);
void caller_send(const Caller *caller, uint8_t flags, int64_t seq, int64_t ack, size_t len);
/* Sends a SYN; true if it is answered in kind. */
bool caller_knock(Caller *caller, uint16_t mss);
/* The whole handshake, with SCRIPT_MSS and no delay, and the program accepts. */
Caller caller_connect(uint16_t port);

/* The program writes, or reads and checks, exactly these bytes of a stream. */
void program_write(const Caller *caller, size_t offset, size_t len);
void program_read(const Caller *caller, size_t offset, size_t len);
SocketResult program_try_read(const Caller *caller);

/* The last or the next packet is this segment; PSH is left aside. */
#define SEGMENT_IS(caller, ...) segment_is(__FILE__, __LINE__, caller, __VA_ARGS__)
#define EXPECT(caller, ...)     (CHECK(script_next_packet()), SEGMENT_IS(caller, __VA_ARGS__))
#define EXPECT_SILENCE()        CHECK(!script_next_packet())
void segment_is(const char *file, int line, const Caller *caller, uint8_t flags, int64_t seq,
                int64_t ack, size_t len);

#endif
