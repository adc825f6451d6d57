// How a search tells the harness what it has found.
#pragma once

#include "kernel/base.h"
#include "search/protocol.h"

#define MOST_REPORT_BYTES 32768

static inline void report(enum report kind, const void *items, size_t count, size_t size)
{
    for (size_t done = 0, piece; done < count; done += piece) {
        piece = min(count - done, MOST_REPORT_BYTES / size);
        rp_send(RP_MESSAGE_REPORT, 0, kind, (const char *)items + done * size, piece * size);
    }
}
