// What a kernel provides to embed the recorder, besides memcpy and memset.
#pragma once

#include <stdint.h>

// Halts this CPU until rp_port_wake names it, or for a few milliseconds at most. A wake that came
// since the last sleep must not be lost. Returning early is harmless.
void rp_port_sleep(void);

void rp_port_wake(unsigned cpu);

// The physical address of the recorder's own data, of a ring or of a buffer given to the recorder.
uint64_t rp_port_physical(const void *pointer);

// A monotonic clock that all CPUs share. It only times the run.
uint64_t rp_port_now_ns(void);
