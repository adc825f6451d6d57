#!/bin/sh
# Background jobs that write into one pipeline. It needs include = ["seq", "sort", "tail"].
{
    for last in 3 5 7; do
        seq "$last" &
    done
    wait
} | sort -n | tail -n 4
