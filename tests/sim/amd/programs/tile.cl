// Each work-item keeps an 8x8 tile of a matrix product in registers.
kernel void k(global const double *a, global const double *b, global double *c, int depth)
{
    size_t item = get_global_id(0), items = get_global_size(0);
    double tile[8][8] = {0};
    for (int step = 0; step < depth; step++) {
        global const double *column = a + 8 * (step * items + item), *row = b + 8 * (step * items + item);
        for (int i = 0; i < 8; i++)
            for (int j = 0; j < 8; j++)
                tile[i][j] += column[i] * row[j];
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            c[64 * item + 8 * i + j] = tile[i][j];
}
