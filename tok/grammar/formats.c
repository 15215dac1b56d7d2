/* JSON Schema's formats, as patterns. Each allows the usual spellings, and only valid ones. */
#include "tok/grammar/converter.h"

#define MONTH_AND_DAY                                                                              \
    "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define LEAP_YEAR "(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
#define DATE      "(?!0000)(\\d{4}-" MONTH_AND_DAY "|" LEAP_YEAR "-02-29)"
#define CLOCK     "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME      CLOCK ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" CLOCK ")"

#define AMOUNT        "\\d{1,6}"
#define SECONDS       "\\d{1,9}S"
#define FROM_MINUTES  AMOUNT "M(" SECONDS ")?"
#define DURATION_TIME "T(" AMOUNT "H(" FROM_MINUTES ")?|" FROM_MINUTES "|" SECONDS ")"
#define FROM_MONTHS   AMOUNT "M(" AMOUNT "D)?"
#define DURATION_DATE "(" AMOUNT "Y(" FROM_MONTHS ")?|" FROM_MONTHS "|" AMOUNT "D)"

#define HEX           "[0-9a-fA-F]"
#define UUID(version) HEX "{8}-" HEX "{4}-" version HEX "{3}-" HEX "{12}"
#define UUID_OF(n)    UUID(#n HEX "{3}-[89abAB]")

#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4  OCTET "(\\." OCTET "){3}"
#define H16   HEX "{1,4}"
/* With so many groups before the "::", and up to `more` + 1 after it. */
#define GAPPED(before, more) "(" H16 ":){" #before "}:(" H16 "(:" H16 "){0," #more "})?|"
#define IPV6                                                                                       \
    "(" H16 "(:" H16 "){7}|::(" H16 "(:" H16 "){0,6})?|" GAPPED(1, 5) GAPPED(2, 4) GAPPED(3, 3)    \
        GAPPED(4, 2) GAPPED(5, 1) GAPPED(6, 0) "(" H16 ":){7}:|::ffff:" IPV4 ")"

#define LABEL   "[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*"
#define ATOM    "[\\w!#$%&'*+/=?^`{|}~-]+"
#define MAILBOX ATOM "(\\." ATOM ")*@(" LABEL "\\.)+[a-zA-Z]{2,}"
/* To count each label and the whole name too would take too many states. */
#define HOST "(?=[^.]{1,63}(\\..{1,63})?$)" LABEL "(\\." LABEL ")*"

/* `wide` is what an IRI adds to each class. */
#define IRI_CHARS                                                                                  \
    "\\xA0-\\uD7FF\\uF900-\\uFDCF\\uFDF0-\\uFFEF\\u{10000}-\\u{1FFFD}\\u{20000}-\\u{2FFFD}"
#define URI_CHAR(also) "([\\w.~!$&'()*+,;=" also "-]|%" HEX HEX ")"
#define URI_HOST(wide) "//((" URI_CHAR(":" wide) "+@)?[\\w." wide "-]+(:\\d+)?)?"
#define URI_PATH(wide) URI_CHAR(":@/" wide) "*"
#define URI_END(wide)  "(\\?" URI_CHAR(":@/?" wide) "*)?(#" URI_CHAR(":@/?" wide) "*)?"
#define URI_SCHEME     "[a-zA-Z][a-zA-Z0-9+.-]*:"
#define URI_REST(wide)                                                                             \
    "(" URI_HOST(wide) "(/" URI_PATH(wide) ")?|(?!//)" URI_PATH(wide) ")" URI_END(wide)
#define URI(wide) URI_SCHEME URI_REST(wide)
/* Without a scheme, the first segment has no colon. */
#define URI_REFERENCE(wide) "(" URI_SCHEME "|(?![^/?#]*:))" URI_REST(wide)

#define BASE64 "([a-zA-Z0-9+/]{4})*([a-zA-Z0-9+/]{2}==|[a-zA-Z0-9+/]{3}=)?"

#define WHOLE(pattern) "^" pattern "$"

static const struct {
    const char *name, *pattern;
} formats[] = {
    { "date", WHOLE(DATE) },
    { "time", WHOLE(TIME) },
    { "date-time", WHOLE(DATE "T" TIME) },
    { "duration", WHOLE("P(" DURATION_DATE "(" DURATION_TIME ")?|" DURATION_TIME "|" AMOUNT "W)") },
    { "uuid", WHOLE(UUID(HEX "{4}-" HEX)) },
    { "uuid1", WHOLE(UUID_OF(1)) },
    { "uuid3", WHOLE(UUID_OF(3)) },
    { "uuid4", WHOLE(UUID_OF(4)) },
    { "uuid5", WHOLE(UUID_OF(5)) },
    { "uuid7", WHOLE(UUID_OF(7)) },
    { "email", WHOLE(MAILBOX) },
    { "idn-email", WHOLE(MAILBOX) },
    { "hostname", WHOLE(HOST) },
    { "idn-hostname", WHOLE(HOST) },
    { "ipv4", WHOLE(IPV4) },
    { "ipv6", WHOLE(IPV6) },
    { "ipvanyaddress", WHOLE("(" IPV4 "|" IPV6 ")") },
    { "uri", WHOLE(URI("")) },
    { "url", WHOLE(URI("")) },
    { "iri", WHOLE(URI(IRI_CHARS)) },
    { "uri-reference", WHOLE(URI_REFERENCE("")) },
    { "iri-reference", WHOLE(URI_REFERENCE(IRI_CHARS)) },
    { "json-pointer", WHOLE("(/([^~]|~[01])*)?") },
    { "byte", WHOLE(BASE64) },
    { "base64", WHOLE(BASE64) },
    { "", "" },
    { "binary", "" },
    { "password", "" },
    { "path", "" },
    { "file-path", "" },
    { "directory-path", "" },
};

const char *format_pattern(Str name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_equal_c(name, formats[i].name))
            return formats[i].pattern;
    return NULL;
}
