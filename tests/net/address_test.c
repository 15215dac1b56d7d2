#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "net/address.h"
#include "rt/str.h"
#include "tests/harness.h"

TEST(net_ip_text_agrees_with_libc)
{
    static const char *const pieces[] = { "0",  "0:",  "1:",   "1",       "ab:",      ":",
                                          "::", "fF0", "256.", "1.2.3.4", "0:0:0:0:", "10." };
    size_t accepted = 0;
    for (int round = 0; round < 200000; round++) {
        char text[128] = "", canonical[INET6_ADDRSTRLEN], expected[64];
        for (int64_t n = test_random_range(0, 8), len = 0; n > 0; n--)
            len += sprintf(text + len, "%s", pieces[test_random() % COUNT_OF(pieces)]);
        bool ipv6 = strchr(text, ':') != NULL;
        uint8_t bytes[16] = { 0 };
        IpAddress address;
        bool valid = inet_pton(ipv6 ? AF_INET6 : AF_INET, text, bytes) == 1;
        CHECK_MSG(ip_parse(str_from_c(text), &address) == valid, "%s", text);
        if (!valid)
            continue;
        accepted++;
        CHECK_BYTES(address.bytes, bytes, sizeof bytes);
        CHECK(inet_ntop(ipv6 ? AF_INET6 : AF_INET, bytes, canonical, sizeof canonical));
        sprintf(expected, ipv6 ? "[%s]:7" : "%s:7", canonical);
        if (!ipv6 || !strchr(canonical, '.')) /* libc has an obsolete dotted form */
            CHECK_STR(str_from_c(endpoint_text(address, 7).text), expected);
    }
    CHECK(accepted > 1000);
}

TEST(net_listen_plan_reads_every_form_of_ollama_host)
{
    static const char *const cases[][2] = {
        { "", "127.0.0.1:11434 [::1]:11434" },
        { "LocalHost:80", "127.0.0.1:80 [::1]:80" },
        { ":1234", "127.0.0.1:1234 [::1]:1234" },
        { "0.0.0.0", "0.0.0.0:11434" },
        { " \"10.0.0.2:65535\" ", "10.0.0.2:65535" },
        { "http://127.0.0.1:11435/", "127.0.0.1:11435" },
        { "http://127.0.0.1", "127.0.0.1:80" },
        { "::", "[::]:11434" },
        { "[::1]:0", "[::1]:0" },
        { "::ffff:127.0.0.2", "127.0.0.2:11434" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ListenPlan plan;
        Error err;
        char text[128];
        CHECK_OK(listen_plan_parse(str_from_c(cases[i][0]), &plan, &err), err);
        sprintf(text, "%s %s", endpoint_text(plan.addresses[0], plan.port).text,
                plan.count > 1 ? endpoint_text(plan.addresses[1], plan.port).text : "");
        CHECK_STR(str_trim(str_from_c(text)), cases[i][1]);
    }
}

TEST(net_listen_plan_names_what_is_wrong)
{
    static const char *const cases[][2] = {
        { "example.test", "never looked up" }, { "127.0.0.1:65536", "not a port" },
        { "https://localhost", "TLS" },        { "[::1", "not a host" },
        { "localhost/v1", "without a path" },  { "127.0.0.01", "not an IP address" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ListenPlan plan;
        Error err;
        CHECK(!listen_plan_parse(str_from_c(cases[i][0]), &plan, &err));
        CHECK_CONTAINS(err.text, cases[i][1]);
    }
}
