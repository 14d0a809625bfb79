// Sixteen bytes for each work-item.
// cpu: 262144
// gpu: 16777216
// global: N
// args: in:u8[N*16] in:u8[N*16] out:u8[N*16]
kernel void run(global const uchar *a, global const uchar *b, global uchar *out) {
    size_t i = get_global_id(0);
    ushort16 top = convert_ushort16(vload16(i, a)), under = convert_ushort16(vload16(i, b)), alpha = top.s33337777bbbbffff;
    vstore16(convert_uchar16((top * alpha + under * ((ushort)255 - alpha)) / (ushort)255), i, out);
}
