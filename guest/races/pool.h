// Pieces of memory of up to a page. A rewind takes them back with their pages.
#pragma once

#include "races/port.h"

void *take_bytes(size_t size); // zeroed
void give_bytes(void *bytes, size_t size);
