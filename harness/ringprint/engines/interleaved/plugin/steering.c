// Lets one thread of a Linux command run at a time, and chooses which at each point.
//
// The usual choice is that the same thread goes on, or if it cannot or gives way, the one that has
// waited longest. A plan lists the choices that depart from that. All of this happens at counts
// that do not depend on where turns end, and recordings depend on every rule and number here.
#include "steering.h"
#include "host_calls.h"

#include <string.h>

enum {
    CALL_YIELD = 24,
    SPIN_REPEATS = 8,                  // points in a row with registers that the thread had before
    STINT_STEPS = 20000,               // after either of these, a thread gives way
    STINT_INSTRUCTIONS = 4000000,      //
    PATIENCE = 2 * STINT_INSTRUCTIONS, // with a vCPU that stays busy without a step
    QUIET_ASKS = 4, // in a row, by when Linux has run any thread that shares the usher's vCPU
    ASKS_AFTER_SILENT_END = 32, // of a runner that is in no call: it may have been killed
    IDLE_SPINS = 8,             // beyond two for each thread, before time is let pass
    SPIN_NAP_NS = 250000,       // doubles, up to 256 times that
    CHOSEN_NAP_NS = 100000000,
    MAX_STEPS = 200000, // after which the run goes on unsteered
};

struct steering steering;

void steering_start(bool watches)
{
    steering.is_on = steering.usher_sleeps = true;
    steering.is_watching = watches;
    steering.clock.number = CLOCK;
    steering.last = &steering.clock;
    turn_drop_translations();
}

void set_free(void)
{
    if (!steering.is_free)
        tell(NOTE_FREE, steering.last, 0, 0, 0);
    steering.is_free = true;
}

void stop_waiting(struct thread *thread)
{
    if (!thread->is_waiting)
        return;
    struct thread **at = steering.waiting;
    while (*at != thread)
        at++;
    memmove(at, at + 1, (steering.waiting + --steering.waiting_count - at) * sizeof *at);
    thread->is_waiting = false;
}

void go_on(struct thread *thread, vcpu *cpu)
{
    if (thread->point == POINT_SITE || thread->point == POINT_CALL)
        thread->pass = register_get(cpu, RIP);
    thread->point = POINT_NONE;
    tell(NOTE_STEP, thread, 0, 0, 0);
}

static struct thread *usual_choice(void)
{
    struct thread *last = steering.last;
    if (last->is_waiting && !last->gives_way)
        return last;
    if (steering.sleepers && steering.idle_spins > IDLE_SPINS + 2 * steering.waiting_count)
        return &steering.clock;
    return steering.waiting[0];
}

static struct thread *wanted_choice(uint64_t turn, struct thread *usual)
{
    uint32_t number;
    if (guide.manner != MANNER_PLAN)
        return usual == &steering.clock ? usual : strategy_choose(usual);
    if (!planned_choice(turn, &number))
        return usual;
    if (number == CLOCK && steering.sleepers)
        return &steering.clock;
    bool can = number < steering.thread_count && steering.threads[number].is_waiting;
    return can ? &steering.threads[number] : usual;
}

// Someone has to be waiting. A turn is named by who took the last step, and how many of its own
// that made, so that most of a plan keeps its meaning when another part is left out.
static struct thread *choose(void)
{
    struct thread *last = steering.last, *usual = usual_choice();
    uint64_t turn = (uint64_t)last->number << 32 | last->steps;
    struct thread *chosen = wanted_choice(turn, usual);
    bool is_preemption = chosen != usual && (usual == last || chosen == &steering.clock);
    if (chosen != usual && !log_switch(turn, chosen->number, is_preemption))
        chosen = usual, is_preemption = false;
    if (is_preemption && usual == last)
        log_place(last->place | WAS_PREEMPTED, 0);
    if (is_preemption || (chosen != last && last->is_waiting))
        tell(is_preemption ? NOTE_PREEMPT : NOTE_YIELD, last, chosen->number, 0, 0);

    if (chosen != last || last->gives_way) {
        steering.stint_steps = 0;
        steering.stint_start = schedule.now;
    }
    if (chosen == &steering.clock) {
        unsigned doublings = steering.spin_naps < 8 ? steering.spin_naps++ : 8;
        steering.nap_ns = chosen == usual ? SPIN_NAP_NS << doublings : CHOSEN_NAP_NS;
        steering.idle_spins = 0;
    }
    stop_waiting(chosen);
    chosen->steps++;
    steering.stint_steps++;
    steering.stepped_at = schedule.now;
    if (++steering.steps == MAX_STEPS)
        set_free();
    steering.runner = chosen == &steering.clock ? NULL : chosen;
    return steering.last = chosen;
}

// Whether the thread has lately had these very registers, as it would in a loop that only waits.
static bool is_repeating(struct thread *thread, vcpu *cpu)
{
    uint64_t state = 0;
    for (enum reg number = 0; number <= RIP; number++)
        state = scramble(state + register_get(cpu, number));
    for (unsigned n = 0; n < REMEMBERED_STATES; n++)
        if (thread->states[n] == state)
            return true;
    thread->states[thread->state_count++ % REMEMBERED_STATES] = state;
    steering.idle_spins = steering.spin_naps = 0;
    return false;
}

static bool has_had_its_stint(void)
{
    return steering.stint_steps >= STINT_STEPS ||
           schedule.now - steering.stint_start >= STINT_INSTRUCTIONS;
}

// After a call that may have woken a thread, no choice is made until that has come to a point too.
static void reach(struct thread *thread, vcpu *cpu, enum point point, uint64_t place, bool yields)
{
    thread->point = point;
    thread->place = place;
    tell_point(thread, cpu);
    if (thread->cannot_wait || !thread->gadget)
        return go_on(thread, cpu);
    bool is_runner = thread == steering.runner;
    thread->repeats = is_repeating(thread, cpu) ? thread->repeats + 1 : 0;
    yields |= thread->repeats >= SPIN_REPEATS;
    thread->repeats %= SPIN_REPEATS;
    steering.idle_spins += yields;
    thread->gives_way = yields || (is_runner && has_had_its_stint());
    thread->is_waiting = true;
    steering.waiting[steering.waiting_count++] = thread;
    strategy_arrive(thread);
    if (is_runner && steering.is_unsettled) {
        steering.runner = NULL;
    } else if (is_runner) {
        struct thread *chosen = choose();
        if (chosen == thread)
            return go_on(thread, cpu);
        steering.called = chosen;
    }
    thread_park(thread, cpu);
}

static void come_from_kernel(vcpu *cpu)
{
    steering.has_returned[schedule.cpu] = false;
    struct thread *thread = steering.on[schedule.cpu] = thread_arrive(cpu);
    if (thread)
        steering.quiet_asks = 0;
    if (!thread || thread->detour)
        return;
    if (thread->pass != register_get(cpu, RIP))
        thread->pass = 0; // a signal came first
    enum point point = thread->is_in_call ? POINT_RETURN : thread->point;
    if (thread->is_in_call)
        call_end(thread, cpu);
    thread->point = POINT_NONE;
    if (!steering.has_branched)
        steering.runner = steering.last = thread;
    else if (thread != steering.runner && !steering.is_free && thread->gadget && !thread->pass)
        reach(thread, cpu, point ? point : POINT_ANYWHERE, PLACE_ELSEWHERE, false);
}

static enum stop come_to_call(struct thread *thread, vcpu *cpu)
{
    uint64_t number = register_get(cpu, RAX);
    thread->gadget = register_get(cpu, RIP);
    if (!steering.has_branched && call_makes_thread(number)) {
        steering.has_branched = true;
        steering.stint_start = steering.stepped_at = schedule.now;
        return STOP_BRANCH; // and the next turn comes to this call again
    }
    if (!steering.has_branched || (thread == steering.runner && !call_is_point(number))) {
        thread->pass = thread->gadget;
        return STOP_NONE;
    }
    thread->call = number;
    uint64_t place = PLACE_CALL | (uint16_t)number;
    log_place(place, 0);
    reach(thread, cpu, POINT_CALL, place, number == CALL_YIELD);
    return STOP_NONE;
}

// A thread may spin, or just work for long, and come to no point.
static void end_slice(vcpu *cpu)
{
    struct thread *thread = steering.on[schedule.cpu];
    if (schedule.now >= guide.free_at)
        set_free();
    if (steering.is_free || !thread || thread != steering.runner || thread->detour ||
        thread->pass || steering.has_returned[schedule.cpu] || register_get(cpu, CS) % 4 != 3 ||
        !(steering.waiting_count || steering.sleepers))
        return;
    bool spins = is_repeating(thread, cpu);
    if (spins || has_had_its_stint())
        reach(thread, cpu, POINT_ANYWHERE, PLACE_ELSEWHERE, spins);
}

enum stop steering_end_turn(vcpu *cpu)
{
    if (!steering.is_on)
        return STOP_NONE;
    points_end_turn();
    struct thread *thread = steering.on[schedule.cpu];
    if (!turn.is_at_point) {
        if (schedule.ending && steering.has_branched)
            end_slice(cpu);
    } else if (steering.has_returned[schedule.cpu]) {
        come_from_kernel(cpu);
    } else if (turn.place == PLACE_CALL) {
        return come_to_call(thread, cpu);
    } else {
        reach(thread, cpu, POINT_SITE, turn.place, false);
    }
    return STOP_NONE;
}

// Whether every thread waits, be it at a point or in the kernel.
static bool is_quiet(void)
{
    for (unsigned n = 0; n < cpu_count; n++)
        if (n != schedule.cpu && !qemu.cpu_thread_is_idle(cpus[n])) {
            steering.quiet_asks = 0;
            return schedule.now - steering.stepped_at > PATIENCE;
        }
    const struct thread *runner = steering.runner;
    bool has_stopped = !runner || runner->is_in_call || steering.called;
    return ++steering.quiet_asks >= (has_stopped ? QUIET_ASKS : ASKS_AFTER_SILENT_END);
}

static struct usher_order order_to_wake(struct thread *thread)
{
    struct usher_order order = {.kind = USHER_WAKE, .value = thread->ticket};
    // Ever more rarely, since a program may go on loading libraries.
    if (guide.surveys && !(thread->wakings & (thread->wakings + 1)) && thread->tid) {
        order.surveyed_thread = thread->tid;
        tell(NOTE_SURVEY, thread, 0, 0, 0);
    }
    thread->wakings++;
    return order;
}

struct usher_order steering_next_order(void)
{
    steering.usher_sleeps = false;
    if (steering.is_on && !steering.is_free && !is_quiet())
        return (struct usher_order){.kind = USHER_ASK_AGAIN};
    struct thread *chosen = steering.called;
    steering.called = NULL;
    steering.quiet_asks = 0;
    if (!chosen) {
        steering.runner = NULL;
        steering.is_unsettled = false;
    }
    if (!chosen && steering.waiting_count) {
        chosen = steering.is_free ? steering.waiting[0] : choose();
        stop_waiting(chosen);
    }
    if (chosen && chosen != &steering.clock)
        return order_to_wake(chosen);
    steering.usher_sleeps = true;
    return (struct usher_order){.kind = USHER_SLEEP, .value = chosen ? steering.nap_ns : 0};
}
