// What __builtin_cpu_supports and __builtin_cpu_is read. The guest's CPU is always the same.

enum {
    CMOV = 1 << 0,
    MMX = 1 << 1,
    SSE = 1 << 3,
    SSE2 = 1 << 4,
    SSE3 = 1 << 5,
    OTHER_VENDOR = 3
};

struct {
    unsigned vendor, type, subtype, features;
} __cpu_model = {OTHER_VENDOR, 0, 0, CMOV | MMX | SSE | SSE2 | SSE3};
unsigned __cpu_features2[3];

int __cpu_indicator_init(void)
{
    return 0;
}
