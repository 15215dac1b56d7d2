#include "rt/metal/serial.h"

#include "rt/metal/interrupts.h"
#include "rt/metal/parse/line_editor.h"
#include "rt/metal/power.h"
#include "rt/metal/stop.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"
#include "rt/str.h"

enum { DATA = 0x3F8, INTERRUPT_ENABLE, FIFO_CONTROL, LINE_CONTROL, MODEM_CONTROL, LINE_STATUS };
enum { HAS_INPUT = 1, CAN_SEND = 0x20, ALL_SENT = 0x40, NO_PORT = 0xFF };
enum { CTRL_C = 3, TYPED_AHEAD = 16 * 1024 };

static Mutex writing;
static atomic_bool at_line_start; /* firmware may have left a line open */

static struct {
    SpinLock lock;
    uint8_t keys[TYPED_AHEAD];
    size_t added, taken;
    bool paused;
    Event arrived;
} input;

static atomic_bool catching_stop, stop_requested;
static Event *_Atomic stop_listener;

void serial_start(void)
{
    port_write_8(INTERRUPT_ENABLE, 0);
    port_write_8(LINE_CONTROL, 0x80); /* the next two set the divisor */
    port_write_8(DATA, 1);
    port_write_8(INTERRUPT_ENABLE, 0);
    port_write_8(LINE_CONTROL, 3); /* 8 bits, no parity, 1 stop bit */
    /* Turning the FIFO on drops a byte that is waiting, and an emulated port never overruns. */
    if (!under_hypervisor())
        port_write_8(FIFO_CONTROL, 1);
    port_write_8(MODEM_CONTROL, 0x0B); /* DTR, RTS, and the gate of the interrupt line */
}

/* ---- Output ---- */

static void wait_for_status(uint8_t bit)
{
    while (!(port_read_8(LINE_STATUS) & bit))
        cpu_relax();
}

static void send(uint8_t byte)
{
    wait_for_status(CAN_SEND);
    port_write_8(DATA, byte);
}

static void send_text(Str text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\n')
            send('\r');
        send(text.ptr[i]);
        atomic_store(&at_line_start, text.ptr[i] == '\n');
    }
}

bool os_write_stream(OsStream stream, Str bytes)
{
    (void)stream;
    static atomic_bool has_written;
    bool is_thread = interrupts_are_on(); /* else it is start-up, or a panic under a spin lock */
    if (is_thread)
        mutex_lock(&writing);
    if (!atomic_exchange(&has_written, true))
        send_text(STR("\n"));
    send_text(bytes);
    if (is_thread)
        mutex_unlock(&writing);
    return true;
}

void serial_last_words(Str text)
{
    if (!atomic_load(&at_line_start))
        send_text(STR("\n"));
    send_text(text);
    wait_for_status(ALL_SENT);
}

bool os_is_terminal(OsStream stream)
{
    (void)stream;
    return true;
}

/* ---- Ctrl-C ---- */

static void request_stop(void)
{
    if (atomic_exchange(&stop_requested, true) || !atomic_load(&catching_stop))
        os_exit(STATUS_INTERRUPTED);
    Event *listener = atomic_load(&stop_listener);
    if (listener)
        event_signal(listener);
}

void metal_signal_on_stop(Event *event)
{
    atomic_store(&stop_listener, event);
}

bool metal_stop_is_new(void)
{
    return atomic_load(&stop_requested);
}

void os_catch_stop_signals(void)
{
    atomic_store(&catching_stop, true);
}

bool os_stop_requested(void)
{
    return metal_stop_is_new();
}

void os_clear_stop_request(void)
{
    atomic_store(&stop_requested, false);
}

void os_ignore_hangups(void)
{
}

/* ---- Input ---- */

/* With no room left it stops reading, which makes an emulated port hold the rest back. */
static void receive(void *unused)
{
    (void)unused;
    spin_lock(&input.lock);
    uint8_t status;
    while (input.added - input.taken < TYPED_AHEAD &&
           (status = port_read_8(LINE_STATUS)) != NO_PORT && status & HAS_INPUT) {
        uint8_t key = port_read_8(DATA);
        if (key == CTRL_C)
            request_stop();
        else
            input.keys[input.added++ % TYPED_AHEAD] = key;
    }
    input.paused = input.added - input.taken == TYPED_AHEAD;
    if (input.paused)
        port_write_8(INTERRUPT_ENABLE, 0);
    spin_unlock(&input.lock);
    event_signal(&input.arrived);
}

void serial_listen(InterruptLine line)
{
    Error err;
    uint8_t vector;
    if (!interrupt_allocate(receive, NULL, &vector, &err) || !interrupt_route(line, vector, &err))
        machine_fail(STATUS_FAILED, "the serial port: %s", err.text);
    port_write_8(INTERRUPT_ENABLE, HAS_INPUT);
}

/* False on a stop request. */
static bool wait_for_key(uint8_t *key)
{
    while (!os_stop_requested()) {
        spin_lock(&input.lock);
        bool has_key = input.taken < input.added;
        if (has_key)
            *key = input.keys[input.taken++ % TYPED_AHEAD];
        if (input.paused) {
            input.paused = false;
            port_write_8(INTERRUPT_ENABLE, HAS_INPUT);
        }
        spin_unlock(&input.lock);
        if (has_key)
            return true;
        event_wait(&input.arrived, OS_FOREVER);
    }
    return false;
}

bool os_read_stdin(void *bytes, size_t cap, size_t *len, Error *err)
{
    (void)err;
    static LineEditor editor;
    static Str unread;
    for (uint8_t key; !unread.len && wait_for_key(&key);) {
        KeyEffect effect = line_editor_press(&editor, key);
        for (size_t i = 0; i < effect.erased; i++)
            os_write_stream(OS_STDOUT, STR("\b \b"));
        if (effect.shown)
            os_write_stream(OS_STDOUT, str_make(editor.line + editor.len - 1, 1));
        if (effect.ready) {
            unread = str_make(editor.line, editor.len);
            editor.len = 0;
            break;
        }
    }
    *len = MIN(cap, unread.len);
    copy_bytes(bytes, unread.ptr, *len);
    unread = str_skip(unread, *len);
    return true;
}
