# Prints "file:line: fault" wherever a product source breaks one of the project's rules:
# no floating point, includes that point one way, and system calls only in the platform layer.

BEGIN {
    split("rt 1 gguf 2 tok 3 kernels 3 int 4 net 5 boot 6", pairs, " ")
    for (i = 1; i in pairs; i += 2)
        level[pairs[i]] = pairs[i + 1]
    compiler_header = "^(std(align|arg|atomic|bool|def|int)|limits|cpuid|[ei]mmintrin|arm_neon|" \
                      "sanitizer/asan_interface)[.]h$"
    before = "(^|[^A-Za-z0-9_.])"
    float_type = before "(float|double|_Float[0-9]+x?|__float[0-9]+|__fp16|__bf16|_Complex|" \
                 "__m(128|256|512)(d|h|bh)?|b?float[0-9x]+_t)([^A-Za-z0-9_]|$)"
    float_literal = before "([0-9]+[.]|[.][0-9]|[0-9]+[eE][-+]?[0-9]|0[xX][0-9a-fA-F.]+[pP])"
}

function fault(text) {
    print FILENAME ":" FNR ": " text
}

function top_folder(path) {
    return substr(path, 1, index(path, "/") - 1)
}

# The line without its comments and without the insides of its quotes.
function code_of(line,    code) {
    while (line != "") {
        if (in_comment) {
            if (!index(line, "*/"))
                break
            line = substr(line, index(line, "*/") + 2)
            in_comment = 0
        } else if (match(line, /\/\*|\/\/.*|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/)) {
            code = code substr(line, 1, RSTART - 1) " "
            in_comment = substr(line, RSTART, 2) == "/*"
            line = substr(line, RSTART + RLENGTH)
        } else {
            return code line
        }
    }
    return code
}

function check_include(path,    from, to) {
    from = top_folder(FILENAME)
    to = top_folder(path)
    if (!(to in level) || path ~ /[.][.]/)
        fault("includes " path ", which is not a product path from the root")
    else if (to != from && level[to] >= level[from])
        fault(from " may not include " path)
    else if ((path ~ /^rt\/linux\// && FILENAME !~ /^(rt|boot)\/linux\//) ||
             (path ~ /^rt\/metal\// && FILENAME !~ /^(rt|boot)\/metal\//))
        fault("includes " path " from outside the platform layer")
}

/^[ \t]*#[ \t]*include/ {
    split($0, parts, /["<>]/)
    if ($0 ~ /include[ \t]*"/)
        check_include(parts[2])
    else if (parts[2] !~ compiler_header)
        fault("includes " parts[2] ", which is not one of the compiler's own headers")
}

/^[ \t]*#[ \t]*(el)?if/ && tolower($0) ~ /linux|unix|metal|__stdc_hosted__/ &&
    FILENAME !~ /^(rt|boot)\// {
    fault("a platform #if outside boot and rt")
}

{
    code = code_of($0)
    if (code ~ float_type || code ~ float_literal)
        fault("floating point")
    if (!in_comment && $0 ~ /"[^"]*(syscall|svc #?0|int \$0x80)(\\n)?"/ &&
        FILENAME !~ /^rt\/linux\//)
        fault("a system call outside the platform layer")
}
