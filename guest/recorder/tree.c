// The guest's own computation of `state`, which docs/internals/fingerprint.md defines.
#include "internal.h"

typedef uint8_t digest_t[RP_DIGEST_SIZE];

// Replaces `right` by the parent of `left` and `right`.
static void join(struct rp_hasher *scratch, const digest_t left, digest_t right)
{
    rp_hash_start(scratch, rp_config.guest_hash);
    rp_hash_add(scratch, "\x01", 1);
    rp_hash_add(scratch, left, RP_DIGEST_SIZE);
    rp_hash_add(scratch, right, RP_DIGEST_SIZE);
    rp_hash_end(scratch, right);
}

static void close_leaf(struct rp_tree *tree)
{
    digest_t digest;
    rp_hash_end(&tree->leaf, digest);
    unsigned level = 0;
    for (; tree->leaves >> level & 1; level++)
        join(&tree->leaf, tree->subtrees[level], digest);
    __builtin_memcpy(tree->subtrees[level], digest, sizeof digest);
    tree->leaves++;
}

void rp_tree_add(struct rp_tree *tree, const void *bytes, size_t size, size_t leaf_size)
{
    for (const uint8_t *next = bytes; size;) {
        size_t room = leaf_size - tree->length % leaf_size;
        size_t piece = size < room ? size : room;
        if (room == leaf_size) {
            rp_hash_start(&tree->leaf, rp_config.guest_hash);
            rp_hash_add(&tree->leaf, "\x00", 1);
        }
        rp_hash_add(&tree->leaf, next, piece);
        tree->length += piece;
        next += piece;
        size -= piece;
        if (piece == room)
            close_leaf(tree);
    }
}

static void close_tree(struct rp_tree *tree, size_t leaf_size, digest_t root)
{
    if (tree->length % leaf_size)
        close_leaf(tree);
    if (!tree->leaves) {
        rp_hash_start(&tree->leaf, rp_config.guest_hash);
        rp_hash_end(&tree->leaf, root);
        return;
    }
    __builtin_memcpy(root, tree->subtrees[__builtin_ctz(tree->leaves)], RP_DIGEST_SIZE);
    for (uint32_t rest = tree->leaves; (rest &= rest - 1);)
        join(&tree->leaf, tree->subtrees[__builtin_ctz(rest)], root);
}

void rp_hash_state(uint8_t state[RP_DIGEST_SIZE])
{
    static const char names[RP_STATE_LANES][16] = {"event", "syscall", "lock", "context"};
    static struct rp_tree components[RP_STATE_LANES];
    digest_t roots[RP_STATE_LANES];
    struct {
        char name[16];
        uint32_t cpu, cpus;
        uint64_t entries;
        digest_t root;
    } label = {.cpus = rp_config.cpus};

    for (unsigned lane = 0; lane < RP_STATE_LANES; lane++) {
        __builtin_memcpy(label.name, names[lane], sizeof label.name);
        for (label.cpu = 0; label.cpu < label.cpus; label.cpu++) {
            struct rp_tree *stream = &rp_cpus[label.cpu].trees[lane];
            label.entries = stream->length / rp_entry_size(lane);
            close_tree(stream, rp_entry_size(lane) * RP_BLOCK_ENTRIES, label.root);
            rp_tree_add(&components[lane], &label, sizeof label, sizeof label);
        }
        close_tree(&components[lane], sizeof label, roots[lane]);
    }
    struct rp_hasher *scratch = &components[0].leaf;
    join(scratch, roots[RP_LANE_EVENT], roots[RP_LANE_SYSCALL]);
    join(scratch, roots[RP_LANE_LOCK], roots[RP_LANE_CONTEXT]);
    join(scratch, roots[RP_LANE_SYSCALL], roots[RP_LANE_CONTEXT]);
    __builtin_memcpy(state, roots[RP_LANE_CONTEXT], RP_DIGEST_SIZE);
}
