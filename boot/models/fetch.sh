#!/bin/sh
# fetch.sh REPOSITORY CHECKSUMS FOLDER: downloads a Hugging Face model for `make run`.
# CHECKSUMS lists its files as sha256sum prints them. A file gets its real name only once its
# SHA-256 matches, and an interrupted download carries on from NAME.part.
set -eu
repository=$1 checksums=$2 folder=$3
endpoint=${HF_ENDPOINT:-https://huggingface.co}

ATTEMPTS=3
CURL_CANNOT_RESUME=33 HTTP_BAD_RANGE=416

die() {
    echo "cannot fetch $repository: $1" >&2
    exit 1
}

sha256_of() {
    sha256sum < "$1" | cut -d ' ' -f 1
}

has_sha256() {
    [ -f "$1" ] && [ "$(sha256_of "$1")" = "$2" ]
}

# download URL PART SHA256: returns once PART is complete and right.
download() {
    attempt=0
    until has_sha256 "$2" "$3"; do
        [ $((attempt += 1)) -le $ATTEMPTS ] || die "$problem"
        resumed=false status=0
        [ ! -s "$2" ] || resumed=true
        http_status=$(curl --fail --location --progress-bar --continue-at - --connect-timeout 30 \
            --speed-limit 1 --speed-time 60 --write-out '%{http_code}' --output "$2" "$1") ||
            status=$?

        if [ $status -eq 0 ]; then
            actual=$(sha256_of "$2")
            [ "$actual" != "$3" ] || return 0
            rm -f "$2"
            problem="$1 has SHA-256 $actual, expected $3"
            # Only bytes kept from an earlier run can be blamed; a fresh copy would be the same.
            $resumed || die "$problem"
        elif [ $status -eq $CURL_CANNOT_RESUME ] || [ "$http_status" = $HTTP_BAD_RANGE ]; then
            rm -f "$2"
            problem="the server cannot resume $1"
        else
            case $http_status in 4??) die "the server refused $1 with HTTP $http_status" ;; esac
            problem="curl failed with status $status on $1; run again to resume"
        fi
    done
}

while read -r sha256 name; do
    if ! has_sha256 "$folder/$name" "$sha256"; then
        command -v curl > /dev/null || die "curl is not installed"
        mkdir -p "$(dirname "$folder/$name")"
        echo "downloading $repository/$name" >&2
        download "${endpoint%/}/$repository/resolve/main/$name" "$folder/$name.part" "$sha256"
        mv "$folder/$name.part" "$folder/$name"
    fi
done < "$checksums"
