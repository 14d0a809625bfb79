// A table-driven checksum of 64 bytes for each work-item.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u8[N*64] in:u32[256] out:u32[N]
kernel void run(global const uchar *data, constant uint *table, global uint *out) {
    uint id = get_global_id(0), crc = ~0u;
    for (uint i = 0; i < 64; i++) crc = table[(crc ^ data[id * 64 + i]) & 255] ^ crc >> 8;
    out[id] = ~crc;
}
