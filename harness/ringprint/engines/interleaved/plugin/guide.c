// What the harness asks of one steered run, and what it is told of it.
#include "steering.h"

#include <stdlib.h>
#include <string.h>

enum {
    TOLD_TEXT = 64, // bytes at each of a call's first two arguments
    TOLD_STACK = 4 * PAGE_SIZE,
    MAX_PLACES = 4 * MAX_SITES,
    LOGGED_SLOTS = 2 * MAX_PLACES
};

// A site with its variable, or a turn with its thread. Each list is sorted by its keys.
struct pair {
    uint64_t key, value;
};

struct guide guide;
uint32_t sites_version;

static struct pair sites[MAX_SITES], plan[MAX_SWITCHES];

static RUN_STATE struct {
    uint64_t steps;
    uint32_t threads, most_live, preemptions, is_free, switch_count, place_count;
} account;
static struct pair switches[MAX_SWITCHES], places[MAX_PLACES];
static uint64_t logged[LOGGED_SLOTS]; // a set of the places

void guide_receive(void)
{
    link_read(&guide, sizeof guide);
    if (guide.site_count > MAX_SITES || guide.switch_count > MAX_SWITCHES)
        fail("The schedule has more sites or switches than any search makes.");
    link_read(sites, guide.site_count * sizeof *sites);
    link_read(plan, guide.switch_count * sizeof *plan);
    sites_version++;
    account = (typeof(account)){};
    memset(logged, 0, sizeof logged);
    conflicts_forget();
    strategy_begin();
}

void guide_send_account(void)
{
    account.steps = steering.steps;
    account.threads = steering.thread_count;
    account.most_live = steering.most_live;
    account.is_free = steering.is_free || steering.has_loose_thread;
    link_send(MESSAGE_RESULT, 0, &account, sizeof account);
    link_send(MESSAGE_RESULT, 0, switches, account.switch_count * sizeof *switches);
    link_send(MESSAGE_RESULT, 0, places, account.place_count * sizeof *places);
}

static int compare(const void *key, const void *pair)
{
    uint64_t wanted = *(const uint64_t *)key, found = ((const struct pair *)pair)->key;
    return (wanted > found) - (wanted < found);
}

static const struct pair *find(uint64_t key, const struct pair *pairs, size_t count)
{
    return bsearch(&key, pairs, count, sizeof *pairs, compare);
}

bool is_site(uint64_t place)
{
    return find(place, sites, guide.site_count);
}

uint64_t variable_at(uint64_t place)
{
    const struct pair *site = find(place, sites, guide.site_count);
    return site ? site->value : place & PLACE_CALL;
}

bool planned_choice(uint64_t turn, uint32_t *thread)
{
    const struct pair *found = find(turn, plan, guide.switch_count);
    if (found)
        *thread = found->value;
    return found;
}

bool log_switch(uint64_t turn, uint32_t thread, bool is_preemption)
{
    if (account.switch_count == MAX_SWITCHES)
        return false;
    switches[account.switch_count++] = (struct pair){turn, thread};
    account.preemptions += is_preemption;
    return true;
}

void log_place(uint64_t place, uint64_t variable)
{
    size_t slot = scramble(place) % LOGGED_SLOTS;
    while (logged[slot] && logged[slot] != place)
        slot = (slot + 1) % LOGGED_SLOTS;
    if (logged[slot] || account.place_count == MAX_PLACES)
        return;
    logged[slot] = place;
    places[account.place_count++] = (struct pair){place, variable};
}

void tell(enum note kind, const struct thread *thread, uint64_t a, uint64_t b, uint64_t c)
{
    if (!guide.tells)
        return;
    uint64_t words[] = {thread->number, a, b, c, schedule.cpu, schedule.now};
    link_send(MESSAGE_NOTE, kind, words, sizeof words);
}

void tell_maps(const char *text, size_t size)
{
    if (guide.surveys)
        link_send(MESSAGE_NOTE, NOTE_MAPS, text, size);
}

// As much as is in pages that are present. Returns the size of that.
static size_t peek_some(vcpu *cpu, uint64_t address, uint8_t *bytes, size_t capacity)
{
    size_t size = 0;
    for (size_t part; size < capacity; size += part) {
        part = PAGE_SIZE - (address + size) % PAGE_SIZE;
        part = part < capacity - size ? part : capacity - size;
        if (address >> 47 || !peek(cpu, address + size, bytes + size, part))
            break;
    }
    return size;
}

// The texts again, since only now are their pages sure to be present.
void tell_return(const struct thread *thread, vcpu *cpu)
{
    if (!guide.tells)
        return;
    struct {
        uint64_t words[6];
        uint8_t texts[2][TOLD_TEXT];
    } note = {.words = {thread->number, register_get(cpu, RAX), thread->space, thread->call,
                        schedule.cpu, schedule.now}};
    peek_some(cpu, register_get(cpu, RDI), note.texts[0], TOLD_TEXT);
    peek_some(cpu, register_get(cpu, RSI), note.texts[1], TOLD_TEXT);
    link_send(MESSAGE_NOTE, NOTE_RETURN, &note, sizeof note);
}

void tell_point(const struct thread *thread, vcpu *cpu)
{
    if (!guide.tells)
        return;
    struct {
        uint64_t words[6], registers[RIP + 1];
        uint8_t texts[2][TOLD_TEXT], stack[TOLD_STACK];
    } note = {.words = {thread->number, thread->point, thread->call}};
    for (enum reg number = 0; number <= RIP; number++)
        note.registers[number] = register_get(cpu, number);
    peek_some(cpu, note.registers[RDI], note.texts[0], TOLD_TEXT);
    peek_some(cpu, note.registers[RSI], note.texts[1], TOLD_TEXT);
    size_t size = peek_some(cpu, note.registers[RSP], note.stack, TOLD_STACK);
    link_send(MESSAGE_NOTE, NOTE_POINT, &note, sizeof note - TOLD_STACK + size);
}
