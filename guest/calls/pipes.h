// Pipes, socket pairs and the counters of eventfd, and waiting for any of them.
#pragma once

#include "calls/descriptors.h"

int64_t make_pipe(struct call *call);
int64_t make_socket_pair(struct call *call);
int64_t make_counter(struct call *call);
int64_t read_pipe(struct call *call);
int64_t write_pipe(struct call *call);
int64_t shut_down(struct call *call);
int prepare_poll(struct call *call);
int64_t poll_files(struct call *call);
int64_t poll_under_mask(struct call *call);
