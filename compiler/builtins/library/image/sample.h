// Addressing and filtering. Coordinates have three axes, of which `axes` are used.

#define ADDRESSING_BITS 0xe

HELPER int3 extent(Image image) { return (int3)(image->width, image->height, image->depth); }

// Whatever the sampler says, no position reads memory outside the image.
HELPER Colour fetch(Image image, int sampler, int3 position, int layer) {
    int3 inside = clamp(position, 0, extent(image) - 1);
    Colour colour = __gantry_load_pixel(image, inside + (int3)(0, 0, layer));
    bool has_border = (sampler & ADDRESSING_BITS) == CLK_ADDRESS_CLAMP;
    return has_border && any(inside != position) ? __gantry_border_colour(image) : colour;
}

// A coordinate in pixels, after any repeating.
HELPER float to_pixels(int sampler, float coordinate, int size) {
    if ((sampler & ADDRESSING_BITS) == CLK_ADDRESS_REPEAT)
        coordinate -= floor(coordinate);
    else if ((sampler & ADDRESSING_BITS) == CLK_ADDRESS_MIRRORED_REPEAT)
        coordinate = fabs(coordinate - 2 * rint(coordinate / 2));
    return sampler & CLK_NORMALIZED_COORDS_TRUE ? coordinate * size : coordinate;
}

// Brings back an index that is at most one pixel outside, if the sampler repeats.
HELPER int wrap(int sampler, int index, int size) {
    if ((sampler & ADDRESSING_BITS) != CLK_ADDRESS_REPEAT)
        return index;
    return index < 0 ? index + size : index >= size ? index - size : index;
}

// Far enough outside any image, and safe to convert to an int and add to.
HELPER float within_reach(float coordinate) { return clamp(coordinate, -0x1p30f, 0x1p30f); }

HELPER Colour sample_nearest(Image image, int sampler, float3 at, int layer, int axes) {
    int3 size = extent(image), position = 0;
#pragma unroll
    for (int axis = 0; axis < axes; axis++) {
        int index = floor(within_reach(to_pixels(sampler, at[axis], size[axis])));
        position[axis] = wrap(sampler, index, size[axis]);
    }
    return fetch(image, sampler, position, layer);
}

// Two neighbouring pixels along one axis, and the weight of the second.
typedef struct {
    int low, high;
    float weight;
} Span;

HELPER Span span_at(int sampler, float coordinate, int size) {
    float centred = to_pixels(sampler, coordinate, size) - 0.5f;
    int addressing = sampler & ADDRESSING_BITS;
    if (addressing != CLK_ADDRESS_CLAMP && addressing != CLK_ADDRESS_REPEAT) {
        // After this, each pixel can be outside on one side only.
        centred = clamp(centred, -1.0f, (float)(size - 1));
        int index = floor(centred);
        return (Span){max(index, 0), min(index + 1, size - 1), centred - index};
    }
    centred = within_reach(centred);
    int index = floor(centred);
    return (Span){wrap(sampler, index, size), wrap(sampler, index + 1, size), centred - floor(centred)};
}

HELPER float4 corner(Image image, int sampler, int3 position, int layer) {
    int addressing = sampler & ADDRESSING_BITS;
    bool may_be_outside = addressing == CLK_ADDRESS_CLAMP || addressing == CLK_ADDRESS_REPEAT;
    int3 inside = may_be_outside ? clamp(position, 0, extent(image) - 1) : position;
    Colour colour = __gantry_load_pixel(image, inside + (int3)(0, 0, layer));
    bool is_border = addressing == CLK_ADDRESS_CLAMP && any(inside != position);
    return as_float4(is_border ? __gantry_border_colour(image) : colour);
}

HELPER float4 sample_linear(Image image, int sampler, float3 at, int layer, int axes) {
    Span x = span_at(sampler, at.x, image->width), y = {0}, z = {0};
    if (axes > 1)
        y = span_at(sampler, at.y, image->height);
    if (axes > 2)
        z = span_at(sampler, at.z, image->depth);
    // The optimiser unrolls this once the format is known, which makes it short. Adding to -0 is free.
    // Rows come last, since work-items that share a thread lie below one another.
    float4 sum = -0.0f;
    for (int row = 0; row < (axes > 1 ? 2 : 1); row++) {
        float4 in_row = -0.0f;
        for (int index = 0; index < (axes > 2 ? 4 : 2); index++) {
            bool is_right = index & 1, is_behind = index & 2;
            int3 place = (int3)(is_right ? x.high : x.low, row ? y.high : y.low, is_behind ? z.high : z.low);
            float weight = (is_right ? x.weight : 1 - x.weight) * (is_behind ? z.weight : 1 - z.weight);
            in_row += weight * corner(image, sampler, place, layer);
        }
        sum += (row ? y.weight : 1 - y.weight) * in_row;
    }
    return sum;
}

// Hardware filters a 2D image, unless the sampler reads a border or the opposite edge.
HELPER float4 filter_plane(Image image, int sampler, float3 at, int layer, int axes) {
    int addressing = sampler & ADDRESSING_BITS;
    ulong texture = __gantry_texture(image);
    if (!texture || addressing == CLK_ADDRESS_CLAMP || addressing == CLK_ADDRESS_REPEAT)
        return sample_linear(image, sampler, at, layer, axes);
    float x = to_pixels(sampler, at.x, image->width), y = to_pixels(sampler, at.y, image->height);
    return as_float4(__gantry_colour_of_channels(image, __gantry_filter(texture, x, y)));
}

HELPER int layer_at(Image image, int index) { return clamp(index, 0, image->array_size - 1); }
HELPER int layer_at(Image image, float index) { return layer_at(image, (int)rint(within_reach(index))); }

// A write outside the image is dropped.
HELPER void store(Image image, int3 position, int layer, Colour colour) {
    if (all(as_uint3(position) < as_uint3(extent(image))))
        __gantry_store_pixel(image, position + (int3)(0, 0, layer), colour);
}
