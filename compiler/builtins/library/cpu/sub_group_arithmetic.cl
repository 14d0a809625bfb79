// Reductions and scans of a sub-group. A vector's idle lanes can pass values on, so it does these in
// fewer steps than shuffles would take.
#include "cpu/exchange.h"
#include "group/operations.h"

#define DECLARE_EXCHANGE(kind, type, operation, ...) \
    type kind##_##operation##_##type(__VA_ARGS__) EXCHANGE(#kind "." #operation "." #type);

#define REDUCE_AND_SCAN(prefix, type, operation, is_first)                                              \
    BUILTIN type prefix##reduce_##operation(type x) { return reduce_##operation##_##type(x); }          \
    BUILTIN type prefix##scan_inclusive_##operation(type x) { return inclusive_##operation##_##type(x); } \
    BUILTIN type prefix##scan_exclusive_##operation(type x) {                                           \
        type earlier = exclusive_##operation##_##type(x);                                               \
        return is_first ? identity_##operation(x) : earlier;                                            \
    }

#define FUNCTIONS(type, operation)                                              \
    DECLARE_EXCHANGE(reduce, type, operation, type x)                           \
    DECLARE_EXCHANGE(inclusive, type, operation, type x)                        \
    DECLARE_EXCHANGE(exclusive, type, operation, type x)                        \
    DECLARE_EXCHANGE(clustered, type, operation, type x, uint cluster)          \
    REDUCE_AND_SCAN(sub_group_, type, operation, lane() == 0)                   \
    REDUCE_AND_SCAN(sub_group_non_uniform_, type, operation, sub_group_elect()) \
    BUILTIN type sub_group_clustered_reduce_##operation(type x, uint cluster) { \
        return clustered_##operation##_##type(x, cluster);                      \
    }
FOR_SUB_GROUP_OPERATIONS(FUNCTIONS)
