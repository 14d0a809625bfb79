// Sub-groups: consecutive work-items of a work-group, by their linear ids.
#include "group/lanes.h"

HELPER uint count_sub_groups(uint items) { return (items - 1) / __gantry_lane_count() + 1; }

BUILTIN uint get_max_sub_group_size(void) { return __gantry_lane_count(); }
BUILTIN uint get_num_sub_groups(void) { return count_sub_groups(group_items()); }

BUILTIN uint get_enqueued_num_sub_groups(void) {
    return count_sub_groups(get_enqueued_local_size(0) * get_enqueued_local_size(1) *
                            get_enqueued_local_size(2));
}

BUILTIN uint get_sub_group_size(void) {
    uint most = __gantry_lane_count(), left = group_items() - get_sub_group_id() * most;
    return most == 1 ? 1 : min(most, left);
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { __gantry_sync_lanes(all_lanes()); }

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    bool is_wider = scope != memory_scope_sub_group && scope != memory_scope_work_item;
    if (is_wider)
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, scope);
    sub_group_barrier(flags);
    if (is_wider)
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, scope);
}

BUILTIN int sub_group_any(int predicate) { return __gantry_wide_ballot(all_lanes(), predicate) != 0; }
BUILTIN int sub_group_all(int predicate) { return !sub_group_any(!predicate); }

HELPER ulong active_ballot(int predicate) { return __gantry_wide_ballot(__gantry_wide_active_lanes(), predicate); }

BUILTIN int sub_group_elect(void) { return ctz(__gantry_wide_active_lanes()) == lane(); }
BUILTIN int sub_group_non_uniform_any(int predicate) { return active_ballot(predicate) != 0; }
BUILTIN int sub_group_non_uniform_all(int predicate) { return active_ballot(!predicate) == 0; }

// No sub-group has more than 64 lanes, so only the first two words of a ballot count.
HELPER uint4 as_ballot(ulong lanes) { return (uint4)((uint)lanes, (uint)(lanes >> 32), 0, 0); }
HELPER ulong lanes_of(uint4 ballot) { return upsample(ballot.y, ballot.x) & possible_lanes(); }

BUILTIN uint4 sub_group_ballot(int predicate) { return as_ballot(active_ballot(predicate)); }
BUILTIN int sub_group_inverse_ballot(uint4 ballot) { return lanes_of(ballot) >> lane() & 1; }
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint index) { return lanes_of(ballot) >> index & 1; }
BUILTIN uint sub_group_ballot_bit_count(uint4 ballot) { return popcount(lanes_of(ballot)); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 ballot) { return popcount(lanes_of(ballot) & lanes_through()); }
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 ballot) { return popcount(lanes_of(ballot) & lanes_before()); }
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return ctz(lanes_of(ballot)); }
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - clz(lanes_of(ballot)); }
BUILTIN uint4 get_sub_group_eq_mask(void) { return as_ballot(1ul << lane() & possible_lanes()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return as_ballot(possible_lanes() & lanes_before()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return as_ballot(possible_lanes() & lanes_through()); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return as_ballot(possible_lanes() & ~lanes_through()); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return as_ballot(possible_lanes() & ~lanes_before()); }

#define EXCHANGES(type, unused)                                                                        \
    BUILTIN type sub_group_broadcast(type x, uint source) { return read_lane(all_lanes(), x, source); } \
    BUILTIN type sub_group_shuffle(type x, uint source) {                                              \
        return read_lane(__gantry_wide_active_lanes(), x, source);                                     \
    }                                                                                                  \
    BUILTIN type sub_group_shuffle_xor(type x, uint mask) { return sub_group_shuffle(x, lane() ^ mask); } \
    BUILTIN type sub_group_shuffle_up(type x, uint gap) { return sub_group_shuffle(x, lane() - gap); }  \
    BUILTIN type sub_group_shuffle_down(type x, uint gap) { return sub_group_shuffle(x, lane() + gap); } \
    BUILTIN type sub_group_non_uniform_broadcast(type x, uint source) {                                \
        return sub_group_shuffle(x, source);                                                           \
    }                                                                                                  \
    BUILTIN type sub_group_broadcast_first(type x) {                                                   \
        ulong lanes = __gantry_wide_active_lanes();                                                    \
        return read_lane(lanes, x, ctz(lanes));                                                        \
    }                                                                                                  \
    BUILTIN int sub_group_non_uniform_all_equal(type x) {                                              \
        return sub_group_non_uniform_all(x == sub_group_broadcast_first(x));                           \
    }                                                                                                  \
    BUILTIN type sub_group_clustered_rotate(type x, int gap, uint cluster) {                           \
        return sub_group_shuffle(x, (lane() & -cluster) | ((lane() + gap) & (cluster - 1)));           \
    }                                                                                                  \
    BUILTIN type sub_group_rotate(type x, int gap) {                                                   \
        return sub_group_shuffle(x, (lane() + gap) & (__gantry_lane_count() - 1));                     \
    }
FOR_NUMBERS(EXCHANGES, )

#define LOGICAL(kind, operation)                                                  \
    BUILTIN int sub_group_non_uniform_##kind##_logical_##operation(int predicate) { \
        return sub_group_non_uniform_##kind##_##operation((int)(predicate != 0)) & 1; \
    }
#define ALL_LOGICAL(operation)                                                                \
    LOGICAL(reduce, operation)                                                                \
    LOGICAL(scan_inclusive, operation)                                                        \
    LOGICAL(scan_exclusive, operation)                                                        \
    BUILTIN int sub_group_clustered_reduce_logical_##operation(int predicate, uint cluster) { \
        return sub_group_clustered_reduce_##operation((int)(predicate != 0), cluster);        \
    }
ALL_LOGICAL(and)
ALL_LOGICAL(or)
ALL_LOGICAL(xor)
