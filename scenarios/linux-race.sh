#!/bin/sh
# Four processes each add 1 to a number in a file, 25 times, with no lock. A deliberate race: an
# update is lost whenever one of them writes between another's read and write.
echo 1000 >/tmp/count

add() {
    left=25
    while [ "$left" -gt 0 ]; do
        read -r count </tmp/count
        echo "$((count + 1))" 1<>/tmp/count # in place, so that the file is never empty
        left=$((left - 1))
    done
}

add & add & add & add &
wait
read -r count </tmp/count
echo "lost $((1100 - count)) of 100"
