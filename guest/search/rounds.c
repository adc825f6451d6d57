// Rounds start short, so that several jobs have work at once, and grow, so that they learn more.
#include "search/rounds.h"

#include "search/linger.h"
#include "search/steer.h"

#define STEPS_OF_A_ROUND 1000000 // at first
#define SHORTEST_ROUND 2
#define LONGEST_FIRST_ROUND 2000
#define ROUNDS_OF_A_LENGTH 8 // after which it doubles
#define MOST_GROWTH 32

// After the set-up. A program that hangs takes this much longer to report.
#define FIRST_RUN_LIMITS 3
#define ROOM_FOR_A_RUN 10  // in lengths of the first
#define LIMIT_UNIT 1000000 // a second of the recording's timeout

static uint64_t first_length;

static bool has_ended(struct result result)
{
    return !is_at_limit(result.symptom);
}

static uint64_t fitting_limit(struct result first)
{
    uint64_t needed = set_up.steps + (has_ended(first) ? ROOM_FOR_A_RUN * first.steps : 0);
    uint64_t limit = max(set_up.steps + launch.step_limit, needed);
    return limit - limit % LIMIT_UNIT;
}

// A run that had other limits than its recording would have might go another way, so it is
// repeated.
struct result run_first_schedule(void)
{
    step_ceiling = min(step_ceiling, set_up.steps + FIRST_RUN_LIMITS * launch.step_limit);
    struct result result = run_schedule(0);
    if (step_ceiling) {
        uint64_t limit = fitting_limit(result);
        bool is_repeated = limit != launch.step_limit || !has_ended(result);
        launch.step_limit = limit;
        step_ceiling = 0;
        if (is_repeated)
            result = run_schedule(0);
    }
    uint64_t steps = has_ended(result) ? result.steps - min(result.steps, lingered_in_vain()) : 0;
    first_length = min(max(STEPS_OF_A_ROUND / (steps + 1), SHORTEST_ROUND), LONGEST_FIRST_ROUND);
    return result;
}

uint64_t start_of_round(uint64_t number)
{
    uint64_t longest = max(MOST_GROWTH * first_length, ROUND_SCHEDULES);
    uint64_t start = 0, length = first_length;
    for (; number >= ROUNDS_OF_A_LENGTH && length < longest; number -= ROUNDS_OF_A_LENGTH) {
        start += ROUNDS_OF_A_LENGTH * length;
        length = min(2 * length, longest);
    }
    return start + number * length;
}
