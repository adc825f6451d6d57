// The calls that name a file by its path.
#pragma once

#include "calls/files.h"

void name_paths(struct call *call); // sets each path's `name`
// Making or removing a name comes before every later call that looks for it.
void note_names(const struct call *call, bool has_changed);

int64_t open_path(struct call *call);
int64_t describe_path(struct call *call);
int64_t describe_file_system_at(struct call *call);
int64_t check_access(struct call *call);
int64_t read_link(struct call *call);
int64_t truncate_path(struct call *call);
int64_t set_path_mode(struct call *call);
int64_t set_times(struct call *call);
int64_t find_path(struct call *call);
int64_t make_folder(struct call *call);
int64_t remove_folder(struct call *call);
int64_t remove_path(struct call *call);
int64_t rename_path(struct call *call);
int64_t link_path(struct call *call);
int64_t change_folder(struct call *call);
int64_t name_current_folder(struct call *call);
int64_t set_creation_mask(struct call *call);
