/* Rules that are made from a path through the code (arch/path.h). */
#pragma once

#include "arch/path.h"
#include "walk/future.h"

/* Makes the rule for a path whose effects end in the caller. Nearly all fold into a fixed-size or frame pointer
 * rule; the others are replayed each time. */
void pu_path_rule_make(pu_walker *walker, pu_path *path, pu_rule *rule);

/* Keeps a path's effects under an id, and replays them on the walk's present frame. */
uint32_t pu_path_rule_keep(pu_walker *walker, const pu_path *path);
bool pu_path_rule_replay(const pu_walk *walk, uint32_t id, pu_future *future);

pu_reason pu_path_rule_apply(pu_walk *walk, uint32_t id);
