// A sub-group is the lanes of a vector. They run in step, so nothing needs the caller's mask.
#include "cpu/exchange.h"

uint lane_of(uint linear_id) __asm__("__gantry_cpu.lane");
uint sub_group_of(uint linear_id) __asm__("__gantry_cpu.sub_group");
ulong vote(int predicate) EXCHANGE("ballot");
uint permute(uint value, uint source) EXCHANGE("shuffle");
PRIMITIVE void wait_for_lanes(void) __asm__("__gantry_cpu.exchange.barrier");

BUILTIN uint get_sub_group_local_id(void) { return lane_of(get_local_linear_id()); }
BUILTIN uint get_sub_group_id(void) { return sub_group_of(get_local_linear_id()); }

ulong __gantry_wide_active_lanes(void) { return vote(1); }
ulong __gantry_wide_ballot(ulong lanes, int predicate) { return vote(predicate); }
uint __gantry_shuffle(uint lanes, uint value, uint source) { return permute(value, source); }
void __gantry_sync_lanes(uint lanes) { wait_for_lanes(); }
