// An array of structs, read and written field by field.
// cpu: 524288
// gpu: 33554432
// global: N
// args: in:f32[N*7] out:f32[N*7]
typedef struct { float x, y, z, vx, vy, vz, mass; } Particle;
kernel void run(global const Particle *before, global Particle *after) {
    Particle p = before[get_global_id(0)];
    p.vy -= 0.1f / (p.mass + 1);
    p.x += 0.01f * p.vx, p.y += 0.01f * p.vy, p.z += 0.01f * p.vz;
    if (p.y < 0.1f) p.y = 0.2f - p.y, p.vy *= -0.9f;
    after[get_global_id(0)] = p;
}
