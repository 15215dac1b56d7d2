#include <stdio.h>
#include <string.h>

#include "rt/str.h"
#include "tests/harness.h"
#include "tests/net/http/echo.h"

#define GET     "GET /a HTTP/1.1\r\nHost: h\r\n"
#define POST    "POST /a HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define OK(len) "HTTP/1.1 200 OK\r\nContent-Length: " #len "\r\n"

/* Also checks that the way the bytes are cut makes no difference. */
static const char *echo(const char *request)
{
    Str input = test_exact(request, strlen(request));
    Str whole = http_echo(input, SIZE_MAX, test_arena());
    for (size_t step = 1; step < 12; step += step / 2 + 1)
        CHECK_MSG(str_equal(http_echo(input, step, test_arena()), whole), "step %zu: %s", step,
                  request);
    return str_to_c(test_arena(), whole);
}

static const char *padded(const char *before, size_t len, const char *after)
{
    char *text = test_alloc(strlen(before) + len + strlen(after) + 1);
    memset(text + sprintf(text, "%s", before), 'a', len);
    sprintf(text + strlen(text), "%s", after);
    return text;
}

TEST(http_answers_well_formed_requests)
{
    static const char *const cases[][2] = {
        { GET "\r\n", OK(9) "\r\nGET /a []" },
        { "\r\nGET /a?beta=true HTTP/1.1\nhOsT:h\n\n", OK(9) "\r\nGET /a []" },
        { "GET http://h/a HTTP/1.1\r\nHost: h\r\n\r\n", OK(9) "\r\nGET /a []" },
        { "HEAD /a HTTP/1.1\r\nHost: h\r\n\r\n", OK(10) "\r\n" },
        { POST "CONTENT-length: \t2 \r\n\r\nhi", OK(12) "\r\nPOST /a [hi]" },
        { POST "Content-Length: 3\r\n\r\nhi", "" },
        { POST "Expect: 100-Continue\r\nContent-Length: 2\r\n\r\n",
          "HTTP/1.1 100 Continue\r\n\r\n" },
        { CHUNKED "1;x=y\r\nh\r\n00A \r\n0123456789\r\n0\r\nT: v\r\n\r\n" GET "\r\n",
          OK(21) "\r\nPOST /a [h0123456789]" OK(9) "\r\nGET /a []" },
        { POST "Content-Length: 2\r\n\r\nhi\r\n" GET "\r\n",
          OK(12) "\r\nPOST /a [hi]" OK(9) "\r\nGET /a []" },
        { GET "Connection: TE, Close\r\n\r\n" GET "\r\n",
          OK(9) "Connection: close\r\n\r\nGET /a []<closed>" },
        { "GET /a HTTP/1.0\r\n\r\n", OK(9) "Connection: close\r\n\r\nGET /a []<closed>" },
        { "GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
          OK(9) "Connection: keep-alive\r\n\r\nGET /a []" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_STR(str_from_c(echo(cases[i][0])), cases[i][1]);
}

TEST(http_rejects_and_closes)
{
    static const char *const cases[][3] = {
        { "hello\r\n\r\n", "400", "request line" },
        { "GET /a b HTTP/1.1\r\n\r\n", "400", "request line" },
        { "GET a HTTP/1.1\r\n\r\n", "400", "start with '/'" },
        { "PRI * HTTP/2.0\r\n\r\n", "400", "use HTTP/1.1" },
        { "\x16\x03\x01", "400", "https://" },
        { "GET /a HTTP/1.1\r\n\r\n", "400", "Host is missing" },
        { GET "Host: i\r\n\r\n", "400", "Host is repeated" },
        { GET "Name : value\r\n\r\n", "400", "Name: value" },
        { GET "A: b\r\n folded: c\r\n\r\n", "400", "Name: value" },
        { GET "A: b\rc\r\n\r\n", "400", "Name: value" },
        { POST "Content-Length: -1\r\n\r\n", "400", "number of bytes" },
        { POST "Content-Length: 18446744073709551616\r\n\r\n", "400", "number of bytes" },
        { POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "400", "two values" },
        { POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400", "conflicts" },
        { POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "400", "only be 'chunked'" },
        { POST "Content-Encoding: gzip\r\n\r\n", "415", "uncompressed" },
        { POST "Expect: more\r\n\r\n", "417", "100-continue" },
        { POST "Expect: 100-continue\r\nContent-Length: 40001\r\n\r\n", "413", "40000" },
        { CHUNKED "1\r\na\r\n9C40\r\n", "413", "40000" },
        { CHUNKED "ffffffffffffffff\r\n", "413", "40000" },
        { CHUNKED "10000000000000001\r\n", "400", "chunked" },
        { CHUNKED "\r\n", "400", "chunked" },
        { CHUNKED "1\na\r\n", "400", "chunked" },
        { CHUNKED "1\r\nab\r\n", "400", "chunked" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *reply = echo(cases[i][0]);
        CHECK_BYTES(reply + strlen("HTTP/1.1 "), cases[i][1], 3);
        CHECK_CONTAINS(reply, cases[i][2]);
        CHECK_CONTAINS(reply, "<closed>");
    }
}

TEST(http_limits_are_exact)
{
    size_t room = HTTP_MAX_HEAD - strlen(GET "A: \r\n\r\n");
    CHECK_CONTAINS(echo(padded(GET "A: ", room, "\r\n\r\n")), "200 OK");
    CHECK_CONTAINS(echo(padded(GET "A: ", room + 1, "\r\n\r\n")), "HTTP/1.1 431");
    const char *largest = padded(OK(40010) "\r\nPOST /a [", ECHO_MAX_BODY, "]");
    CHECK_STR(str_from_c(echo(padded(POST "Content-Length: 40000\r\n\r\n", ECHO_MAX_BODY, ""))),
              largest);
    CHECK_STR(str_from_c(echo(padded(CHUNKED "9c40\r\n", ECHO_MAX_BODY, "\r\n0\r\n\r\n"))),
              largest);
    CHECK_CONTAINS(echo(padded(CHUNKED "0\r\nT: ", 20000, "")), "HTTP/1.1 400");
}

static HttpLimits limits = {
    100, 100, .timeout_ns = 10, .idle_ns = 1000, .drain_ns = 5, .ns_per_byte = 2
};

static HttpState feed(HttpConnection *conn, const char *bytes, uint64_t now)
{
    memcpy(conn->input, bytes, strlen(bytes));
    http_received(conn, strlen(bytes));
    return http_advance(conn, now);
}

static HttpConnection *open_with(const char *bytes)
{
    HttpConnection *conn = test_alloc(sizeof *conn);
    http_open(conn, &limits, 0);
    feed(conn, bytes, 0);
    return conn;
}

static Str drain(HttpConnection *conn, Buffer *sent)
{
    for (Str output; (output = http_output(conn)).len; http_sent(conn, output.len, 0))
        buffer_append(sent, output);
    return buffer_str(sent);
}

TEST(http_streams_in_chunks_or_until_close)
{
    static const char *const cases[][2] = {
        { GET "\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                      "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n" },
        { "GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
          "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nabc" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        HttpConnection *conn = open_with(cases[i][0]);
        Buffer sent = buffer_make(test_arena(), SIZE_MAX);
        http_reply(conn, &(HttpReply){ HTTP_OK, .body = STR("ab"), .more = true }, 0);
        drain(conn, &sent);
        http_reply_more(conn, STR(""), true, 0); /* must not read as the last chunk */
        CHECK_EQ(http_advance(conn, 99999), HTTP_REPLYING);
        http_reply_more(conn, STR("c"), false, 0);
        CHECK_STR(drain(conn, &sent), cases[i][1]);
        CHECK_EQ(http_advance(conn, 0), i == 0 ? HTTP_WAITING : HTTP_DRAINING);
    }
}

TEST(http_chunks_of_any_size_decode_to_the_pieces)
{
    Buffer expected = buffer_make(test_arena(), SIZE_MAX), sent = expected, decoded = expected;
    HttpConnection *conn = open_with(GET "\r\n");
    http_reply(conn, &(HttpReply){ HTTP_OK, .more = true }, 0);
    size_t head_len = drain(conn, &sent).len;
    for (size_t len = HTTP_IO_BYTES - 40; len <= HTTP_IO_BYTES + 40; len++) {
        Str piece = str_make(test_random_bytes(len), len);
        buffer_append(&expected, piece);
        http_reply_more(conn, piece, len < HTTP_IO_BYTES + 40, 0);
        drain(conn, &sent);
    }
    Str body = str_skip(buffer_str(&sent), head_len);
    CHECK_EQ(chunked_decode(&(ChunkedDecoder){ 0 }, &body, &decoded), CHUNKED_DONE);
    CHECK(body.len == 0 && str_equal(buffer_str(&decoded), buffer_str(&expected)));
}

TEST(http_times_out_whoever_keeps_it_waiting)
{
    HttpConnection *idle = open_with("\r\n");
    CHECK_EQ(http_advance(idle, 999), HTTP_WAITING);
    CHECK_EQ(http_advance(idle, 1000), HTTP_CLOSED);

    HttpConnection *head = open_with("GET"); /* trickling does not buy time */
    CHECK_EQ(feed(head, " /", 9), HTTP_HEAD);
    CHECK_EQ(feed(head, "a", 10), HTTP_REJECTED);
    CHECK_EQ(head->rejection, HTTP_REQUEST_TIMEOUT);

    HttpConnection *body = open_with(POST "Content-Length: 99\r\n\r\n"); /* here it buys a little */
    CHECK_EQ(feed(body, "a", 9), HTTP_BODY);
    CHECK_EQ(feed(body, "a", 11), HTTP_BODY);
    CHECK_EQ(feed(body, "a", 16), HTTP_REJECTED);
    CHECK_EQ(body->rejection, HTTP_REQUEST_TIMEOUT);
}

TEST(http_lets_a_body_take_its_time_at_the_pace_but_not_save_it_up)
{
    HttpConnection *body = open_with(POST "Content-Length: 99\r\n\r\n");
    for (uint64_t now = 8; now <= 80; now += 8)
        CHECK_EQ(feed(body, "abcd", now), HTTP_BODY);
    CHECK_EQ(feed(body, padded("", 50, ""), 81), HTTP_BODY);
    CHECK_EQ(http_advance(body, 90), HTTP_BODY);
    CHECK_EQ(http_advance(body, 91), HTTP_REJECTED);
}

TEST(http_times_out_a_reader_who_falls_behind_over_many_pieces)
{
    HttpConnection *reader = open_with(GET "\r\n");
    CHECK_EQ(http_advance(reader, 5000), HTTP_REQUEST); /* the server may take its time */
    http_reply(reader, &(HttpReply){ .status = HTTP_OK, .more = true }, 5000);
    http_sent(reader, http_output(reader).len, 5009);

    /* Each piece is 6 bytes as a chunk, and each byte comes 1 ns later than the pace. The pauses
     * between the pieces are the server's. */
    uint64_t now = 5009;
    size_t read = 0;
    while (read < 100 && http_advance(reader, now) == HTTP_REPLYING) {
        if (http_reply_is_drained(reader))
            http_reply_more(reader, STR("a"), true, now += 1000);
        http_sent(reader, 1, now += 3);
        read++;
    }
    CHECK_EQ(read, 10);
    CHECK_EQ(reader->state, HTTP_CLOSED);
}

TEST(http_keeps_room_for_small_bodies)
{
    limits.small_body = 10;
    limits.body_budget = 90;
    HttpConnection *large = open_with(padded(POST "Content-Length: 100\r\n\r\n", 100, ""));
    CHECK(large->state == HTTP_REQUEST && limits.body_budget == 0);
    CHECK_EQ(open_with(padded(POST "Content-Length: 10\r\n\r\n", 10, ""))->state, HTTP_REQUEST);
    CHECK_EQ(open_with(padded(POST "Content-Length: 11\r\n\r\n", 11, ""))->state, HTTP_REJECTED);
    http_close(large);
    CHECK_EQ(limits.body_budget, 90);
}

static bool wants_no_body(const void *context, const HttpRequest *request)
{
    (void)context, (void)request;
    return false;
}

TEST(http_skips_an_unwanted_body_unless_it_is_small)
{
    static const char *const heads[] = { POST "Content-Length: 11\r\n\r\n", CHUNKED,
                                         POST "Content-Length: 9999\r\n\r\n",
                                         POST "Content-Length: 1\r\nExpect: 100-continue\r\n\r\n" };
    limits.small_body = 10;
    limits.wants_body = wants_no_body;
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        HttpConnection *conn = open_with(heads[i]);
        CHECK(conn->state == HTTP_REQUEST && !http_output(conn).len);
        http_reply(conn, &(HttpReply){ .status = HTTP_UNAUTHORIZED }, 0);
        CHECK(!conn->keep_alive);
    }
    CHECK_EQ(open_with(POST "Content-Length: 10\r\n\r\n")->state, HTTP_BODY);
}

TEST(http_bodies_share_one_budget)
{
    HttpConnection *announced = open_with(POST "Content-Length: 100\r\n\r\n");
    HttpConnection *first = open_with(padded(POST "Content-Length: 60\r\n\r\n", 60, ""));
    CHECK_EQ(first->state, HTTP_REQUEST);
    CHECK_EQ(feed(announced, padded("", 40, ""), 0), HTTP_BODY);
    CHECK_EQ(feed(announced, "a", 0), HTTP_REJECTED);
    CHECK_EQ(announced->rejection, HTTP_UNAVAILABLE);
    http_close(first);
    CHECK_EQ(limits.body_budget, 100);
}

TEST(http_fields_and_escapes)
{
    const HttpRequest *request = &open_with(GET "ORIGIN:  a:b \r\nOrigin: c\r\n\r\n")->request;
    CHECK_STR(http_field(request, "Origin"), "a:b");
    CHECK_STR(http_field(request, "Orig"), "");
    uint8_t out[16];
    CHECK_STR(http_percent_decode(STR("a%2Fb%zz%3a%4"), out), "a/b%zz:%4");
}
