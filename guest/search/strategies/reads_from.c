// Reads-from guidance. A run has a few wishes of the form "this read sees that write". Those whose
// runs showed a new pair are kept and varied, by preference with a pair not yet seen. Taking a lock
// counts as reading and writing it.
#include "search/strategies/strategy.h"

#define MOST_WISHES 3
#define MAX_KEPT 64
#define TRIES_FOR_A_NEW_PAIR 4

struct wish {
    uint64_t address;
    uint32_t read, write; // sites. With NO_SITE, the read comes before every write
};

static struct wish_list {
    unsigned count;
    struct wish wishes[MOST_WISHES];
} kept[MAX_KEPT], wanted;
static unsigned kept_count;
static bool is_open[MOST_WISHES];
static bool insists; // on the wishes again after they have come true

static void begin_round(void)
{
    kept_count = 0;
}

static const struct site *draw_site(bool writes, const struct site *reader)
{
    const struct site *chosen = NULL;
    unsigned candidates = writes; // the first candidate for a write is that there is none
    for (const struct site *site = known.sites; site < known.sites + known.site_count; site++) {
        bool fits = writes ? site->writes &&
                                 (site->address == reader->address || site->key == reader->rival)
                           : site->reads;
        if (fits && !draw_below(++candidates))
            chosen = site;
    }
    return chosen;
}

static bool draw_wish(struct wish *wish)
{
    unsigned tries = draw_below(2) ? TRIES_FOR_A_NEW_PAIR : 1;
    do {
        const struct site *reader = draw_site(false, NULL);
        if (!reader)
            return false;
        const struct site *writer = draw_site(true, reader);
        *wish = (struct wish){reader->address, reader->key, writer ? writer->key : NO_SITE};
    } while (--tries && has_seen_pair(wish->read, wish->write));
    return true;
}

static void begin(void)
{
    wanted = kept_count && draw_below(2) ? kept[draw_below(min(kept_count, MAX_KEPT))]
                                         : (struct wish_list){0};
    unsigned slot = wanted.count < MOST_WISHES ? wanted.count : draw_below(MOST_WISHES);
    if (draw_wish(&wanted.wishes[slot]) && slot == wanted.count)
        wanted.count++;
    for (unsigned index = 0; index < wanted.count; index++)
        is_open[index] = true;
    insists = draw_below(2);
}

static void end(void)
{
    if (known.new_pairs && wanted.count)
        kept[kept_count++ % MAX_KEPT] = wanted;
}

// Positive if taking this step now grants the wish, and negative if it spoils it.
static int merit(const struct wish *wish, const struct step *step)
{
    if (step->site == wish->read)
        return last_writer(step->address) == wish->write ? 1 : -1;
    bool overwrites = step->writes && step->address == wish->address;
    return overwrites && last_writer(step->address) == wish->write ? -1 : 0;
}

static struct actor *pick(struct actor **ready, unsigned count)
{
    static struct actor *best[RP_MAX_THREADS];
    unsigned best_count = 0;
    int best_score = INT32_MIN;
    for (unsigned index = 0; index < count; index++) {
        int score = 0;
        for (unsigned wish = 0; wish < wanted.count; wish++)
            score += is_open[wish] ? merit(&wanted.wishes[wish], &ready[index]->step) : 0;
        if (score > best_score)
            best_score = score, best_count = 0;
        if (score == best_score)
            best[best_count++] = ready[index];
    }
    struct actor *chosen = highest_priority(best, best_count);
    for (unsigned wish = 0; wish < wanted.count && !insists; wish++)
        is_open[wish] &= merit(&wanted.wishes[wish], &chosen->step) <= 0;
    return redraw_rivals(chosen, ready, count);
}

const struct strategy reads_from = {
    .pick = pick,
    .begin_round = begin_round,
    .begin = begin,
    .end = end,
};
