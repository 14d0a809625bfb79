// Vector loads and stores, and asynchronous copies.
#include "common.h"

#define FOR_WRITABLE_SPACES(MACRO, ...) \
    MACRO(private, __VA_ARGS__)         \
    MACRO(global, __VA_ARGS__)          \
    MACRO(local, __VA_ARGS__)           \
    MACRO(generic, __VA_ARGS__)
#define FOR_SPACES(MACRO, ...) FOR_WRITABLE_SPACES(MACRO, __VA_ARGS__) MACRO(constant, __VA_ARGS__)
#define FOR_EVEN_WIDTHS(MACRO, ...) \
    MACRO(2, __VA_ARGS__) MACRO(4, __VA_ARGS__) MACRO(8, __VA_ARGS__) MACRO(16, __VA_ARGS__)

#define LOAD(n, space, type)                                            \
    BUILTIN type##n vload##n(size_t index, const space type *base) {    \
        typedef type##n __attribute__((aligned(sizeof(type)))) loose;   \
        return *(const space loose *)(base + index * n);                \
    }
#define LOADS(space, type)                                        \
    FOR_EVEN_WIDTHS(LOAD, space, type)                            \
    BUILTIN type##3 vload3(size_t index, const space type *base) { \
        base += index * 3;                                        \
        return (type##3)(base[0], base[1], base[2]);              \
    }

#define STORE(n, space, type)                                               \
    BUILTIN void vstore##n(type##n value, size_t index, space type *base) { \
        typedef type##n __attribute__((aligned(sizeof(type)))) loose;       \
        *(space loose *)(base + index * n) = value;                         \
    }
#define STORES(space, type)                                               \
    FOR_EVEN_WIDTHS(STORE, space, type)                                   \
    BUILTIN void vstore3(type##3 value, size_t index, space type *base) { \
        base += index * 3;                                                \
        base[0] = value.x;                                                \
        base[1] = value.y;                                                \
        base[2] = value.z;                                                \
    }

#define LOADS_AND_STORES(type, unused) FOR_SPACES(LOADS, type) FOR_WRITABLE_SPACES(STORES, type)
FOR_NUMBERS(LOADS_AND_STORES, )

// The aligned forms take a vector of three to fill the room of four.
#define ROOM(n) (n == 3 ? 4 : n)

#define LOAD_HALVES(n, space)                                                  \
    BUILTIN float##n vload_half##n(size_t index, const space half *base) {     \
        return convert_float##n(vload##n(index, base));                        \
    }                                                                          \
    BUILTIN float##n vloada_half##n(size_t index, const space half *base) {    \
        return convert_float##n(vload##n(0, base + index * ROOM(n)));          \
    }
#define HALF_LOADS(space, unused)                                                           \
    BUILTIN float vload_half(size_t index, const space half *base) { return base[index]; } \
    FOR_WIDTHS(LOAD_HALVES, space)
FOR_SPACES(HALF_LOADS, )

#define STORE_HALVES(n, space, type, mode)                                             \
    BUILTIN void vstore_half##n##mode(type##n value, size_t index, space half *base) { \
        vstore##n(convert_half##n##mode(value), index, base);                          \
    }                                                                                  \
    BUILTIN void vstorea_half##n##mode(type##n value, size_t index, space half *base) { \
        vstore##n(convert_half##n##mode(value), 0, base + index * ROOM(n));            \
    }
#define HALF_STORES(space, type, mode)                                           \
    BUILTIN void vstore_half##mode(type value, size_t index, space half *base) { \
        base[index] = convert_half##mode(value);                                 \
    }                                                                            \
    FOR_WIDTHS(STORE_HALVES, space, type, mode)
#define HALF_STORES_IN_MODE(mode)                 \
    FOR_WRITABLE_SPACES(HALF_STORES, float, mode) \
    FOR_WRITABLE_SPACES(HALF_STORES, double, mode)
HALF_STORES_IN_MODE()
HALF_STORES_IN_MODE(_rte)
HALF_STORES_IN_MODE(_rtz)
HALF_STORES_IN_MODE(_rtp)
HALF_STORES_IN_MODE(_rtn)

// Each work-item copies its share at once, so waiting is only a barrier. A vector of three is
// copied as the four that it occupies.
#define COPY(type, moved, to_space, from_space, to_stride, from_stride)                            \
    BUILTIN event_t async_work_group_strided_copy(to_space type *to, const from_space type *from, \
                                                  size_t count, size_t stride, event_t event) {   \
        _Pragma("nounroll") for (size_t i = get_local_linear_id(); i < count; i += group_items()) \
            ((to_space moved *)to)[i * to_stride] = ((const from_space moved *)from)[i * from_stride]; \
        return event;                                                                              \
    }                                                                                              \
    BUILTIN event_t async_work_group_copy(to_space type *to, const from_space type *from,         \
                                          size_t count, event_t event) {                          \
        return async_work_group_strided_copy(to, from, count, 1, event);                          \
    }
#define COPIES(type, moved)                     \
    COPY(type, moved, local, global, 1, stride) \
    COPY(type, moved, global, local, stride, 1) \
    BUILTIN void prefetch(const global type *from, size_t count) {}
#define VECTOR_COPIES(n, type) COPIES(type##n, type##n)
#define ALL_COPIES(type, unused) \
    COPIES(type, type) COPIES(type##3, type##4) FOR_EVEN_WIDTHS(VECTOR_COPIES, type)
FOR_NUMBERS(ALL_COPIES, )

BUILTIN void wait_group_events(int count, private event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

BUILTIN void wait_group_events(int count, generic event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

BUILTIN cl_mem_fence_flags get_fence(const generic void *pointer) {
    return to_local(pointer) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(generic void *pointer) {
    return get_fence((const generic void *)pointer);
}
