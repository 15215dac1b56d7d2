# shellcheck shell=sh disable=SC2034 # the scripts that read this use its variables
# The session files in tests/int/session/kept/, which every later engine must go on from. Each is
# named MODEL-TYPE.session, after its generated model and its --kv-type. A change takes a new
# version and new files, which tests/int/record_new.sh writes.
kept=tests/int/session/kept
kept_names='qwen2-i16 gemma3-i4 qwen35-i8'
kept_prompt='Keys and values depend on nothing but the tokens before them, so a file can hold them.'

# kept_run NAME COMMAND...: the command is an engine's `run`, with any flags.
kept_run() {
    kept_model=$TEMP/kept-${1%-*}.gguf kept_type=${1#*-}
    [ -f "$kept_model" ] || "$TOOLS/make_model" "${1%-*}" "$kept_model"
    shift
    "$@" -m "$kept_model" --kv-type "$kept_type" -n 4 --ignore-eos --digest
}

# kept_write NAME FILE COMMAND...: a chat of one turn, a little longer than a page.
kept_write() {
    kept_name=$1 kept_file=$2
    shift 2
    rm -f "$kept_file"
    kept_run "$kept_name" "$@" --session "$kept_file" -p "$kept_prompt" > /dev/null 2>&1
}
