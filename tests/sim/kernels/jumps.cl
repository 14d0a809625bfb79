// A loop with two entries, and one branch that leads to both.
kernel void k(global uint *data) {
    uint i = get_global_id(0), a = data[i], hash = 0;
    for (int n = 0; n < get_num_groups(0) * 8; n++) {
        uint u = n, laps = 0;
        if (i & 1) goto second;
    first:
        u = (u * 5 ^ n >> 1) * (u + 2) + (u >> 2);
        if (i & 2) goto third;
    second:
        a = (a * 6 ^ a >> 3) * (a + u) + (a >> 2);
        if (i & 4) goto done;
    third:
        u = (u * 7 ^ n >> 1) * (u + 4) + (u >> 2);
        if (laps++ >= (i & 3)) goto done;
        data[i] += a + u;
        if (n & 8) goto second;
        goto first;
    done:
        hash = hash * 31 + a + u;
    }
    data[i] = hash;
}
