// Sub-groups of one work-item, which are right on any device and in any control flow.
#include "group/lanes.h"

uint __gantry_lane_count(void) { return 1; }
uint __gantry_active_lanes(void) { return 1; }
uint __gantry_ballot(uint lanes, int predicate) { return predicate != 0; }
uint __gantry_shuffle(uint lanes, uint value, uint source) { return value; }
void __gantry_sync_lanes(uint lanes) {}
