// Reductions and scans of a sub-group, over shuffles.
#include "group/lanes.h"
#include "group/operations.h"

#define OF_ALL_LANES(type, operation)                                                    \
    BUILTIN type sub_group_scan_inclusive_##operation(type x) {                          \
        for (uint gap = 1; gap < __gantry_lane_count(); gap *= 2) {                      \
            type earlier = read_lane(all_lanes(), x, lane() - gap);                      \
            x = lane() >= gap ? apply_##operation(earlier, x) : x;                       \
        }                                                                                \
        return x;                                                                        \
    }                                                                                    \
    BUILTIN type sub_group_scan_exclusive_##operation(type x) {                          \
        x = read_lane(all_lanes(), sub_group_scan_inclusive_##operation(x), lane() - 1); \
        return lane() > 0 ? x : identity_##operation(x);                                 \
    }                                                                                    \
    BUILTIN type sub_group_reduce_##operation(type x) {                                  \
        return read_lane(all_lanes(), sub_group_scan_inclusive_##operation(x), get_sub_group_size() - 1); \
    }
FOR_SUB_GROUP_OPERATIONS(OF_ALL_LANES)

// -1 for an empty set.
HELPER int last_of(ulong lanes) { return 63 - (int)clz(lanes); }

HELPER ulong own_cluster(uint size) { return first_lanes(size) << (lane() & -size); }

// Only the `active` lanes can pass values on, so this scans by pointer jumping: each lane keeps the
// nearest of its `peers` that its value does not yet include.
#define OF_ACTIVE_LANES(type, operation)                                                       \
    HELPER type scan_##operation(ulong active, ulong peers, type x) {                          \
        int missing = last_of(peers & lanes_before());                                         \
        for (uint gap = 1; gap < __gantry_lane_count(); gap *= 2) {                            \
            uint source = missing < 0 ? lane() : missing;                                      \
            type earlier = read_lane(active, x, source);                                       \
            x = missing < 0 ? x : apply_##operation(earlier, x);                               \
            missing = read_lane(active, missing, source);                                      \
        }                                                                                      \
        return x;                                                                              \
    }                                                                                          \
    BUILTIN type sub_group_non_uniform_scan_inclusive_##operation(type x) {                    \
        ulong active = __gantry_wide_active_lanes();                                           \
        return scan_##operation(active, active, x);                                            \
    }                                                                                          \
    BUILTIN type sub_group_non_uniform_scan_exclusive_##operation(type x) {                    \
        ulong active = __gantry_wide_active_lanes();                                           \
        int previous = last_of(active & lanes_before());                                       \
        x = read_lane(active, scan_##operation(active, active, x), previous < 0 ? lane() : previous); \
        return previous < 0 ? identity_##operation(x) : x;                                     \
    }                                                                                          \
    BUILTIN type sub_group_non_uniform_reduce_##operation(type x) {                            \
        ulong active = __gantry_wide_active_lanes();                                           \
        return read_lane(active, scan_##operation(active, active, x), last_of(active));        \
    }                                                                                          \
    BUILTIN type sub_group_clustered_reduce_##operation(type x, uint cluster) {                \
        ulong active = __gantry_wide_active_lanes(), peers = active & own_cluster(cluster);    \
        return read_lane(active, scan_##operation(active, peers, x), last_of(peers));          \
    }
FOR_SUB_GROUP_OPERATIONS(OF_ACTIVE_LANES)
