// Sub-groups: consecutive work-items of a work-group, by their linear ids.
#include "group/lanes.h"

HELPER uint count_sub_groups(uint items) { return (items - 1) / __gantry_lane_count() + 1; }

BUILTIN uint get_max_sub_group_size(void) { return __gantry_lane_count(); }
BUILTIN uint get_num_sub_groups(void) { return count_sub_groups(group_items()); }
BUILTIN uint get_sub_group_id(void) { return (uint)get_local_linear_id() / __gantry_lane_count(); }
BUILTIN uint get_sub_group_local_id(void) { return (uint)get_local_linear_id() % __gantry_lane_count(); }

BUILTIN uint get_enqueued_num_sub_groups(void) {
    return count_sub_groups(get_enqueued_local_size(0) * get_enqueued_local_size(1) *
                            get_enqueued_local_size(2));
}

BUILTIN uint get_sub_group_size(void) {
    uint most = __gantry_lane_count(), left = group_items() - get_sub_group_id() * most;
    return most == 1 ? 1 : min(most, left);
}

HELPER uint lane(void) { return get_sub_group_local_id(); }
HELPER ulong lanes_before(void) { return (1ul << lane()) - 1; }
HELPER ulong lanes_through(void) { return (2ul << lane()) - 1; }

// A narrow target computes its mask in 32 bits.
HELPER ulong first_lanes(uint count) {
    return __gantry_lane_count() > 32 ? ULONG_MAX >> (64 - count) : UINT_MAX >> (32 - count);
}

HELPER ulong all_lanes(void) { return first_lanes(get_sub_group_size()); }
HELPER ulong possible_lanes(void) { return first_lanes(__gantry_lane_count()); }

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

// The value that lane `source` has. Lanes move 32 bits at a time.
#define NARROW_READ(type, bits)                                                                \
    HELPER type read_lane(ulong lanes, type x, uint source) {                                  \
        return as_##type((bits)__gantry_shuffle(lanes, __builtin_astype(x, bits), source));    \
    }
#define WIDE_READ(type)                                                                       \
    HELPER type read_lane(ulong lanes, type x, uint source) {                                 \
        uint low = __gantry_shuffle(lanes, as_ulong(x), source);                              \
        return as_##type(upsample(__gantry_shuffle(lanes, as_ulong(x) >> 32, source), low));  \
    }
NARROW_READ(char, uchar)
NARROW_READ(uchar, uchar)
NARROW_READ(short, ushort)
NARROW_READ(ushort, ushort)
NARROW_READ(half, ushort)
NARROW_READ(int, uint)
NARROW_READ(uint, uint)
NARROW_READ(float, uint)
WIDE_READ(long)
WIDE_READ(ulong)
WIDE_READ(double)

#define SCANS(type, operation)                                                        \
    BUILTIN type sub_group_scan_inclusive_##operation(type x) {                       \
        for (uint gap = 1; gap < __gantry_lane_count(); gap *= 2) {                   \
            type earlier = read_lane(all_lanes(), x, lane() - gap);                   \
            x = lane() >= gap ? apply_##operation(earlier, x) : x;                    \
        }                                                                             \
        return x;                                                                     \
    }                                                                                 \
    BUILTIN type sub_group_scan_exclusive_##operation(type x) {                       \
        x = read_lane(all_lanes(), sub_group_scan_inclusive_##operation(x), lane() - 1); \
        return lane() > 0 ? x : identity_##operation(x);                              \
    }                                                                                 \
    BUILTIN type sub_group_reduce_##operation(type x) {                               \
        return sub_group_broadcast(sub_group_scan_inclusive_##operation(x), get_sub_group_size() - 1); \
    }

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
    FOR_OPERATIONS(SCANS, type)
FOR_NUMBERS(EXCHANGES, )
