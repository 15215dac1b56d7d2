#include "rt/format.h"

#include <stdatomic.h>

#include "rt/log.h"
#include "rt/platform.h"
#include "rt/str.h"

static const char lower_digits[] = "0123456789abcdef", upper_digits[] = "0123456789ABCDEF";

typedef struct {
    FormatSink *sink;
    void *context;
    const char *format; /* what is still to be read */
    va_list args;
} Formatter;

/* What stands between the '%' and the conversion letter. */
typedef struct {
    bool left, zeros, plus;
    bool wide; /* l, ll and z are all 64 bits */
    size_t width;
    int precision; /* negative for none */
    bool counted;  /* the precision is an argument, and so a Str's length */
} Spec;

static bool accept(Formatter *f, char c)
{
    if (*f->format != c)
        return false;
    f->format++;
    return true;
}

static int read_number(Formatter *f)
{
    if (accept(f, '*'))
        return va_arg(f->args, int);
    int number = 0;
    while (*f->format >= '0' && *f->format <= '9')
        number = number * 10 + (*f->format++ - '0');
    return number;
}

static Spec read_spec(Formatter *f)
{
    Spec spec = { 0 };
    for (;;) {
        if (accept(f, '-'))
            spec.left = true;
        else if (accept(f, '0'))
            spec.zeros = true;
        else if (accept(f, '+'))
            spec.plus = true;
        else
            break;
    }
    int64_t width = read_number(f);
    spec.left |= width < 0;
    spec.width = (size_t)(width < 0 ? -width : width);
    bool has_precision = accept(f, '.');
    spec.counted = has_precision && *f->format == '*';
    spec.precision = has_precision ? read_number(f) : -1;
    while (accept(f, 'l') || accept(f, 'z'))
        spec.wide = true;
    return spec;
}

static void put(const Formatter *f, Str bytes)
{
    if (bytes.len)
        f->sink(f->context, bytes);
}

static void put_repeated(const Formatter *f, char c, size_t count)
{
    while (count--)
        put(f, str_make(&c, 1));
}

static void put_padded(const Formatter *f, Spec spec, Str sign, Str body)
{
    size_t padding = spec.width - MIN(spec.width, sign.len + body.len);
    put_repeated(f, ' ', spec.left || spec.zeros ? 0 : padding);
    put(f, sign);
    put_repeated(f, '0', !spec.left && spec.zeros ? padding : 0);
    put(f, body);
    put_repeated(f, ' ', spec.left ? padding : 0);
}

static void put_integer(Formatter *f, Spec spec, char conversion)
{
    ASSERT(spec.precision < 0);
    Str sign = { 0 };
    uint64_t magnitude;
    if (conversion == 'd' || conversion == 'i') {
        int64_t value = spec.wide ? va_arg(f->args, long long) : va_arg(f->args, int);
        magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
        if (value < 0 || spec.plus)
            sign = value < 0 ? STR("-") : STR("+");
    } else {
        magnitude = spec.wide ? va_arg(f->args, unsigned long long) : va_arg(f->args, unsigned);
    }

    unsigned base = conversion == 'x' || conversion == 'X' ? 16 : 10;
    const char *digits = conversion == 'X' ? upper_digits : lower_digits;
    char text[20];
    size_t start = sizeof text;
    do {
        text[--start] = digits[magnitude % base];
        magnitude /= base;
    } while (magnitude);
    put_padded(f, spec, sign, str_make(text + start, sizeof text - start));
}

static Str string_argument(const char *text, Spec spec)
{
    if (spec.precision < 0)
        return str_from_c(text);
    size_t len = spec.counted ? (size_t)spec.precision : 0;
    while (len < (size_t)spec.precision && text[len])
        len++;
    return str_make(text, len);
}

static void put_conversion(Formatter *f)
{
    Spec spec = read_spec(f);
    char conversion = *f->format++;
    if (conversion == '%') {
        put(f, STR("%"));
    } else if (conversion == 'c') {
        char c = (char)va_arg(f->args, int);
        put_padded(f, spec, STR(""), str_make(&c, 1));
    } else if (conversion == 's') {
        put_padded(f, spec, STR(""), string_argument(va_arg(f->args, const char *), spec));
    } else {
        ASSERT(str_find_byte(STR("diuxX"), (uint8_t)conversion) != STR_NOT_FOUND);
        put_integer(f, spec, conversion);
    }
}

void format_to(FormatSink *sink, void *context, const char *format, va_list args)
{
    Formatter f = { .sink = sink, .context = context, .format = format };
    va_copy(f.args, args);
    while (*f.format) {
        size_t len = 0;
        while (f.format[len] && f.format[len] != '%')
            len++;
        put(&f, str_make(f.format, len));
        f.format += len;
        if (accept(&f, '%'))
            put_conversion(&f);
    }
    va_end(f.args);
}

typedef struct {
    char *out;
    size_t room, len;
} Text;

static void append_text(void *context, Str bytes)
{
    Text *text = context;
    if (text->len < text->room)
        memcpy(text->out + text->len, bytes.ptr, MIN(bytes.len, text->room - text->len));
    text->len += bytes.len;
}

size_t format_vtext(char *out, size_t size, const char *format, va_list args)
{
    ASSERT(size > 0);
    Text text = { .out = out, .room = size - 1 };
    format_to(append_text, &text, format, args);
    out[MIN(text.len, text.room)] = 0;
    return text.len;
}

size_t format_text(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = format_vtext(out, size, format, args);
    va_end(args);
    return len;
}

void format_hex(char *out, const uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        out[2 * i] = lower_digits[bytes[i] >> 4];
        out[2 * i + 1] = lower_digits[bytes[i] & 15];
    }
    out[2 * len] = 0;
}

typedef struct {
    OsStream stream;
    size_t len;
    uint8_t pending[4096];
} Printer;

static atomic_bool stdout_failed;

static void write_stream(OsStream stream, Str bytes)
{
    if (stream == OS_STDERR && log_offer(bytes))
        return;
    if (!os_write_stream(stream, bytes) && stream == OS_STDOUT)
        atomic_store(&stdout_failed, true);
}

static void append_printed(void *context, Str bytes)
{
    Printer *printer = context;
    if (bytes.len > sizeof printer->pending - printer->len) {
        write_stream(printer->stream, str_make(printer->pending, printer->len));
        write_stream(printer->stream, bytes);
        printer->len = 0;
        return;
    }
    memcpy(printer->pending + printer->len, bytes.ptr, bytes.len);
    printer->len += bytes.len;
}

PRINTF_LIKE(2, 0) static void print_to(OsStream stream, const char *format, va_list args)
{
    Printer printer = { .stream = stream };
    format_to(append_printed, &printer, format, args);
    write_stream(stream, str_make(printer.pending, printer.len));
}

void print_out(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to(OS_STDOUT, format, args);
    va_end(args);
}

void print_err(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to(OS_STDERR, format, args);
    va_end(args);
}

bool print_out_failed(void)
{
    return atomic_load(&stdout_failed);
}
