// A work-item's place among the sub-groups. These have a file of their own so that Clang does not
// inline them into other functions, where a target could not replace them.
#include "group/lanes.h"

BUILTIN uint get_sub_group_id(void) { return (uint)get_local_linear_id() / __gantry_lane_count(); }
BUILTIN uint get_sub_group_local_id(void) { return (uint)get_local_linear_id() % __gantry_lane_count(); }
