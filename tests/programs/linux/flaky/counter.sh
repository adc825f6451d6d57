#!/bin/sh
# Two processes add 1 to the number in a file, with no lock.
echo 0 >/tmp/count
for _ in 1 2; do
    (read -r count </tmp/count && echo $((count + 1)) >/tmp/count) &
done
wait
read -r count </tmp/count
[ "$count" = 2 ]
