# shellcheck shell=sh
# Generates the models of tests/int/digests.txt, and runs its request.
models=$TEMP
architectures=$(cut -d ' ' -f 1 tests/int/digests.txt)
for architecture in $architectures; do
    "$TOOLS/make_model" "$architecture" "$models/$architecture.gguf" || exit 1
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

gives_golden_digests() {
    for architecture in $architectures; do
        expect_equal "$architecture $(digest "$models/$architecture.gguf" "$@")" \
            "$(grep "^$architecture " tests/int/digests.txt)"
    done
}
