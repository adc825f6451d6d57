#!/bin/bash
# search-tests FOLDER PATTERNS [OPTION...]
# Runs `ringprint explore` on each file that a line of PATTERNS matches, and leaves each failure's
# recording and page in FOLDER. Exits with the highest status.
set -u -o pipefail
usage="usage: search-tests FOLDER PATTERNS [OPTION...]"
folder=${1:?$usage} patterns=${2:?$usage}
shift 2

tests=()
while read -r pattern; do
    pattern=${pattern%$'\r'}
    [ -n "$pattern" ] || continue
    if [ -e "$pattern" ]; then
        tests+=("$pattern")
    elif matches=$(compgen -G "$pattern" | sort); then
        mapfile -t -O "${#tests[@]}" tests <<<"$matches"
    else
        echo "error: No file matches $pattern. Build the tests first, and give one on each line." >&2
        exit 2
    fi
done <<<"$patterns"
if [ "${#tests[@]}" = 0 ]; then
    echo "error: No test is named. Give one on each line." >&2
    exit 2
fi

worst=0 number=0
mkdir -p -- "$folder" || exit 2
for test in "${tests[@]}"; do
    name=${test##*/}
    place=$folder/$((++number))-${name//[^A-Za-z0-9._-]/_}
    [[ $test = /* ]] || test=./$test
    ringprint explore "$test" -o "$place" "$@" | tee "$place.txt"
    status=$?
    worst=$((status > worst ? status : worst))
    for manifest in "$place"/*/manifest.json; do
        recording=${manifest%/*}
        [ ! -e "$manifest" ] || ringprint report "$recording" -o "$recording.html" --force
    done
done
exit "$worst"
