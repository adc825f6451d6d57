// What a trial run of a search has to print.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void load_expected_output(uint16_t search_file, uint64_t offset, uint32_t size); // or ANY_OUTPUT
void compare_output(uint64_t descriptor, const void *bytes, size_t size);
bool has_wrong_output(void); // once the run has ended
