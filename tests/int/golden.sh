# shellcheck shell=sh
# Generates the models of tests/int/digests.txt, and runs their request. NAME+lora is the model with
# an adapter, NAME+modes with the flags of some modes, and NAME+encoder one that `embed` runs.
models=$TEMP
architectures=$(cut -d ' ' -f 1 tests/int/digests.txt)

generate() {
    "$TOOLS/make_model" "${1%+*}" "$models/${1%+*}.gguf" &&
        case $1 in *+lora) "$TOOLS/make_adapter" "$models/${1%+*}.gguf" 1 "$models/$1.gguf" ;; esac
}

for architecture in $architectures; do
    generate "$architecture" || exit 1
done

# More than a page of the cache, and then sampled tokens.
prompt='Integer sums do not depend on their order, and so one request gives the same bits anywhere.'

# digest MODEL COMMAND...: the command is an engine's `run`, with any flags.
digest() {
    model=$1
    shift
    "$@" -m "$model" -p "$prompt" -n 24 --temp 0.8 --seed 7 --ignore-eos --digest 2>&1 > /dev/null |
        sed -n 's/^digest: //p'
}

# The same with `embed` in place of `run`: the hash of the numbers that it prints.
encoder_digest() {
    model=$1
    shift
    for word; do
        shift
        [ "$word" != run ] || word=embed
        set -- "$@" "$word"
    done
    case $model in *rank.gguf) set -- "$@" -q Sums ;; esac
    "$@" -m "$model" -p "$prompt" -p bits > "$TEMP/numbers" 2> /dev/null &&
        sha256sum < "$TEMP/numbers" | cut -d ' ' -f 1
}

# golden_digest NAME COMMAND...
golden_digest() {
    entry=$1 model=$models/${1%+*}.gguf
    shift
    case $entry in
    *+lora) digest "$model" "$@" --lora "$models/$entry.gguf" ;;
    *+modes)
        # shellcheck disable=SC2046 # a word for each flag. The system prompt outgrows the window.
        digest "$model" "$@" $("$TOOLS/make_model" --modes "${entry%+*}") -c 320 -sys "$prompt"
        ;;
    *+encoder) encoder_digest "$model" "$@" ;;
    *) digest "$model" "$@" ;;
    esac
}

gives_golden_digests() {
    for architecture in $architectures; do
        expect_equal "$architecture $(golden_digest "$architecture" "$@")" \
            "$(grep "^$architecture " tests/int/digests.txt)"
    done
}
