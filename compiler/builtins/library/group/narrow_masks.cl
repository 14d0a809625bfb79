// The masks of sub-groups with at most 32 lanes.
#include "group/lanes.h"

ulong __gantry_wide_active_lanes(void) { return __gantry_active_lanes(); }
ulong __gantry_wide_ballot(ulong lanes, int predicate) { return __gantry_ballot(lanes, predicate); }
