// A sub-group is a warp.
#include "group/lanes.h"

PRIMITIVE uint active_mask(void) __asm__("llvm.nvvm.activemask");
PRIMITIVE uint vote(uint lanes, bool predicate) __asm__("llvm.nvvm.vote.ballot.sync");
PRIMITIVE uint exchange(uint lanes, uint value, uint source, uint last) __asm__("llvm.nvvm.shfl.sync.idx.i32");
PRIMITIVE void sync_warp(uint lanes) __asm__("llvm.nvvm.bar.warp.sync");

uint __gantry_lane_count(void) { return 32; }
uint __gantry_active_lanes(void) { return active_mask(); }
uint __gantry_ballot(uint lanes, int predicate) { return vote(lanes, predicate); }
uint __gantry_shuffle(uint lanes, uint value, uint source) { return exchange(lanes, value, source, 31); }
void __gantry_sync_lanes(uint lanes) { sync_warp(lanes); }
