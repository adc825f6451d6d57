// What the launcher reads from the host, and the report that it hands back.
//
// Both are lists of records, little-endian and without padding. The harness has the other side in
// recording/archive.py and recording/ending.py. Recordings store both, so numbers keep their
// meaning.
#pragma once

#include <stdint.h>

// The input begins with this. The command's archive follows.
struct launch {
    int64_t seconds, nanoseconds; // the time of day at which the command starts
    uint64_t memory;              // the bytes that the archive's files take up
    uint8_t entropy[32];
};

enum entry_kind {
    ENTRY_FOLDER = 1,
    ENTRY_FILE = 2,
    ENTRY_EXECUTABLE_FILE = 3,
    ENTRY_LINK = 4, // the data is its target
    ENTRY_STDIN = 5,
    ENTRY_WORKING_FOLDER = 6,
    ENTRY_ARGUMENTS = 7,   // the data is strings, each ending in a zero
    ENTRY_ENVIRONMENT = 8, // likewise
    ENTRY_PROGRAM = 9,     // the last entry: the file to execute
};

// The path follows, with no zero at its end, and then the data.
struct entry {
    uint32_t kind, path_size;
    uint64_t data_size;
};

// When every file was last changed: the start of the year 2000.
#define FILE_TIME 946684800
#define MAX_PATH_SIZE 4095
#define MAX_STRINGS_SIZE (1 << 20) // of the arguments, and of the environment

enum record_kind {
    RECORD_ENDING = 1, // the last record
    RECORD_MAPS = 2,   // the text of /proc/PID/maps, for the threads that follow
    RECORD_THREAD = 3,
    RECORD_STACK = 4, // of the thread before it: a 64-bit address, and the bytes from there on
};

struct record {
    uint32_t kind, size;
};

enum ending_kind {
    ENDING_EXIT = 1,         // the value is the status
    ENDING_SIGNAL = 2,       // the value is its number
    ENDING_DEADLOCK = 3,     // the value is the number of threads
    ENDING_NOT_EXECUTED = 4, // the value is errno
    ENDING_NO_ROOM = 5,      // for the files. The value is how many MiB are missing
    ENDING_FAILURE = 6,      // of the launcher. The value is errno, and text follows: what it tried
};

struct ending {
    uint32_t kind, value;
    uint32_t pid;           // of the command
    uint32_t out_of_memory; // how many processes the kernel killed for lack of it
};

struct thread {
    uint32_t pid, tid;
    int32_t signal, code;   // as in siginfo_t, if it crashed
    uint64_t address;       // likewise
    uint64_t registers[27]; // struct user_regs_struct
    char name[16];
};

_Static_assert(sizeof(struct launch) == 56 && sizeof(struct entry) == 16 &&
                   sizeof(struct ending) == 16 && sizeof(struct thread) == 256,
               "the guest and the host must agree");
