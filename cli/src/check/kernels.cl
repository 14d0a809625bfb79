// The kernels of `gantry check`. Each part is built only for the test that defines its name.

#ifdef IDS
kernel void ids(global uint *out) {
  size_t x = get_global_id(0) - get_global_offset(0);
  size_t y = get_global_id(1) - get_global_offset(1);
  size_t z = get_global_id(2) - get_global_offset(2);
  global uint *mine = out + 9 * (x + get_global_size(0) * (y + get_global_size(1) * z));
  for (int axis = 0; axis < 3; axis++) {
    mine[axis] += get_global_id(axis);
    mine[3 + axis] += get_local_id(axis);
    mine[6 + axis] += get_group_id(axis);
  }
}

kernel void group_sizes(global uint *out) { out[get_global_id(0)] = get_local_size(0); }
#endif

#ifdef PROMISES
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void promises(global uint *restrict out, const global uint *restrict in) {
  size_t id = get_global_id(0);
  out[id] = (float)in[id] * get_local_size(0) + get_local_id(0);
}
#endif

#ifdef SUB_GROUPS
kernel void rotate_lanes(global uint *out) {
  uint next = (get_sub_group_local_id() + 1) % get_sub_group_size();
  out[get_global_id(0)] = sub_group_shuffle((uint)get_global_id(0), next);
}
#endif

#ifdef LARGE_WORDS
typedef struct {
  uint words[LARGE_WORDS];
} Large;

kernel void ends(global uint *out, Large large) {
  out[0] = large.words[0];
  out[1] = large.words[LARGE_WORDS - 1];
}
#endif

#ifdef ARGUMENTS
typedef struct {
  uchar tag;
  ulong wide;
} Pair;

kernel void arguments(uchar small, global uint *out, ushort middle, uint4 vector, Pair pair) {
  out[0] = small;
  out[1] = middle;
  out[2] = vector.x;
  out[3] = vector.w;
  out[4] = pair.tag;
  out[5] = pair.wide >> 32;
}
#endif

#ifdef LOCAL_MEMORY
kernel void mirror(global uint *data, local uint *dynamic) {
  local uint declared[64];
  size_t own = get_local_id(0), opposite = get_local_size(0) - 1 - own;
  declared[own] = data[get_global_id(0)];
  dynamic[own] = 1000 * declared[own];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = declared[opposite] + dynamic[opposite];
}
#endif

#ifdef ATOMICS
kernel void count(global uint *bins) {
  uint id = get_global_id(0);
  atomic_add(&bins[id % 4], id);
}
#endif

#ifdef CALLS
constant uint primes[] = {2, 3, 5, 7};
constant uint squares[] = {0, 1, 4, 9};

__attribute__((noinline)) uint pick(constant uint *table, uint index) { return table[index % 4]; }

kernel void look_up(global uint *out) {
  uint id = get_global_id(0);
  out[id] = 100 * pick(primes, id) + pick(squares, id / 4);
}
#endif

#ifdef FILTER
kernel void filter(read_only image2d_t in, global float *out) {
  const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
  float x = get_global_id(0);
  out[get_global_id(0)] = read_imagef(in, linear, (float2)(x + 0.75f, 1)).x;
}
#endif

#ifdef DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void scale(global double *x) { *x = *x * 3 + 1; }
#endif

#ifdef PRINTING
kernel void greet(void) { printf("%u", (uint)get_global_id(0)); }
#endif

// Its steps do not commute, so the result shows their order.
kernel void advance(global uint *data, uint step) {
  size_t id = get_global_id(0);
  data[id] = 31 * data[id] + step;
}

#ifdef FOLD
kernel void fold(global uint *out, uint term) { out[get_global_id(0)] = 3 * out[get_global_id(0)] + term; }
#endif
