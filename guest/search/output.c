// Holds a trial run's standard output against what the scenario expects of it.
#include "search/output.h"

#include "kernel/pages.h"
#include "search/protocol.h"

static char *expected;
static uint32_t expected_size;
static RUN_STATE uint64_t matched;
static RUN_STATE bool has_strayed;

static struct phrases phrases;
static uint64_t wanted; // a bit for each phrase
static RUN_STATE uint64_t seen;
static RUN_STATE char latest[256]; // a ring, which `latest_end` goes round as it overflows
static RUN_STATE uint8_t latest_end;

void load_expected_output(uint16_t search_file, uint64_t offset, uint32_t size)
{
    expected_size = size;
    if (expected_size != ANY_OUTPUT && expected_size) {
        expected = allocate(expected_size);
        rp_file_read(search_file, offset, expected, expected_size);
    }
    uint16_t key = rp_file_find(PHRASES_FILE);
    if (key)
        rp_file_read(key, 0, &phrases, sizeof phrases);
    for (unsigned n = 0; n < phrases.count; n++)
        wanted |= (uint64_t)phrases.each[n].is_wanted << n;
}

static bool has_just_come(const struct phrase *phrase)
{
    for (unsigned back = 1; back <= phrase->size; back++)
        if (latest[(uint8_t)(latest_end - back)] != phrase->text[phrase->size - back])
            return false;
    return true;
}

static void look_for_phrases(char byte)
{
    if (byte == '\r')
        return;
    latest[latest_end++] = byte;
    for (unsigned n = 0; n < phrases.count; n++)
        seen |= (uint64_t)has_just_come(&phrases.each[n]) << n;
}

void compare_output(uint64_t descriptor, const void *bytes, size_t size)
{
    const char *text = bytes;
    if (descriptor != 1)
        return;
    for (size_t at = 0; phrases.count && at < size; at++)
        look_for_phrases(text[at]);
    if (expected_size == ANY_OUTPUT)
        return;
    for (size_t at = 0; at < size && !has_strayed; at++, matched++)
        has_strayed = matched == expected_size || expected[matched] != text[at];
}

bool has_wrong_output(void)
{
    bool is_exact = !has_strayed && matched == expected_size;
    return seen != wanted || (expected_size != ANY_OUTPUT && !is_exact);
}
