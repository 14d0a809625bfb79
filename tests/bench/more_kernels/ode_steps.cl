// Runge-Kutta steps on a struct of doubles, through pointers.
// cpu: 16384
// gpu: 1048576
// global: N
// args: in:f64[N*3] out:f64[N*3] int=50
typedef struct { double x, y, z; } State;
void slope(const State *s, State *d) { *d = (State){s->y - s->x, s->x * (2 - s->z) - s->y, s->x * s->y - s->z}; }
State along(State s, const State *d, double h) { return (State){s.x + h * d->x, s.y + h * d->y, s.z + h * d->z}; }
kernel void run(global const State *in, global State *out, int steps) {
    State s = in[get_global_id(0)], k[4], t;
    while (steps--) {
        slope(&s, k);
        for (int i = 1; i < 4; i++) t = along(s, k + i - 1, i < 3 ? 0.01 : 0.02), slope(&t, k + i);
        for (int i = 0; i < 4; i++) s = along(s, k + i, i % 3 ? 0.02 / 3 : 0.02 / 6);
    }
    out[get_global_id(0)] = s;
}
