#include "net/access.h"
#include "rt/str.h"
#include "tests/harness.h"

static AccessRules rules = { true, STR_INIT("Desk"),
                             STR_INIT("https://*.example.test, http://one.test:8080/") };

static void check_each(const char *field, const char *values, bool allowed)
{
    for (Str rest = str_from_c(values); rest.len;) {
        Str value = str_take_until(&rest, ' ');
        Buffer head = buffer_make(test_arena(), SIZE_MAX);
        buffer_printf(&head, "GET / HTTP/1.0\r\n%s: %.*s\r\n\r\n", field, STR_ARG(value));
        HttpRequest request;
        Error err;
        CHECK_EQ(http_parse_head(buffer_str(&head), &request, &err), HTTP_OK);
        CHECK_MSG(access_check(&rules, &request, &err) == allowed, "%.*s", STR_ARG(value));
    }
}

TEST(net_access_checks_the_host_only_on_loopback)
{
    const char *foreign = "example.test localhost.example.test 127.0.0.1.example.test notlocal "
                          "172.32.0.1 192.0.2.1:80 [2001:db8::1] [::1";
    check_each("Host",
               "localhost LOCALHOST.:1 a.localhost 127.0.0.9:11434 [::1]:1 0.0.0.0 desk:1 10.1.2.3 "
               "172.31.0.1 192.168.1.1 [fd00::1] nas.local host.docker.internal:11434",
               true);
    check_each("Host", foreign, false);
    rules.loopback_only = false;
    check_each("Host", foreign, true);
}

TEST(net_access_allows_local_editor_and_listed_origins)
{
    const char *foreign = "null https://example.test https://notexample.test http://one.test "
                          "http://a.example.test http://localhost.example.test http://10.0.0.1";
    check_each(
        "Origin",
        "http://localhost:3000 https://127.0.0.1 http://[::1]:80 vscode-webview://abc app://. "
        "tauri://localhost http://tauri.localhost https://a.example.test "
        "http://one.test:8080",
        true);
    check_each("Origin", foreign, false);
    rules.origins = STR("*");
    check_each("Origin", foreign, true);
}
