// Makes counting instructions cheap. It relies on how QEMU lays out a block's operations.
//
// Each block loads a 32-bit counter, subtracts its length, and stores the low half, since another
// thread may set the high half to ask for an exit. A host processor cannot forward that store to
// the next block's wider load, and stalls. No other thread does that here, so the store is widened.
// The guest cannot tell, and a block that does not begin as expected is left alone.
#include "plugin.h"

#include <string.h>

enum {
    OPCODE_DISCARD,
    MAX_OPCODE = 100,
    PROLOGUE_LENGTH = 4
};

struct link { // of a list, whose head is one too, and closes the ring backwards
    struct operation *next;
    struct link *previous;
};

struct operation { // how a TCGOp begins
    uint8_t opcode;
    struct link link;
};

static struct link *operations; // of the block that is being translated
static unsigned narrow_store;   // the opcode; the next is of the store that is twice as wide

static bool is_named(unsigned opcode, const char *prefix)
{
    return !strncmp(qemu.tcg_op_defs[opcode * OPCODE_DEFINITION_WORDS], prefix, strlen(prefix));
}

static void look_up(void)
{
    struct operation *probe = qemu.tcg_emit_op(OPCODE_DISCARD, 0);
    for (operations = &probe->link; operations->previous != &probe->link;)
        operations = operations->previous;
    qemu.tcg_remove_ops_after((void *)probe->link.previous - offsetof(struct operation, link));
    while (narrow_store < MAX_OPCODE && !is_named(narrow_store, "st16"))
        narrow_store++;
    if (!is_named(narrow_store + 1, "st_i32") && !is_named(narrow_store + 1, "st32"))
        fail("This QEMU numbers its operations in an unknown way. Use Debian's build.");
}

void counter_widen_store(void)
{
    if (!operations)
        look_up();
    struct operation *each = operations->next;
    for (int n = 0; each && n < PROLOGUE_LENGTH; n++, each = each->link.next)
        if (each->opcode == narrow_store)
            each->opcode++;
}

unsigned counter_block_length(void)
{
    unsigned length = 0;
    for (struct operation *each = operations->next; each; each = each->link.next)
        length += is_named(each->opcode, "insn_start");
    return length;
}
