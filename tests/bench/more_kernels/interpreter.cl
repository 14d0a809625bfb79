// A switch on data, with a private stack.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u8[N*32] out:i32[N]
kernel void run(global const uchar *programs, global int *out) {
    uint stack[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    int top = 0;
    for (int pc = 0; pc < 32; pc++) {
        uchar code = programs[pc * get_global_size(0) + get_global_id(0)];
        switch (code & 7) {
        case 0: stack[top = (top + 1) & 7] = code; break;
        case 1: top = (top - 1) & 7; break;
        case 2: stack[top] += stack[(top - 1) & 7]; break;
        case 3: stack[top] *= code; break;
        case 4: stack[top] = clz(stack[top]); break;
        default: stack[top] ^= code << 3;
        }
    }
    out[get_global_id(0)] = stack[top];
}
