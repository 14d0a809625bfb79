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

HELPER float4 sample_linear(Image image, int sampler, float3 at, int layer, int axes) {
    int3 size = extent(image), low = 0, high = 0;
    float3 high_weight = 0;
#pragma unroll
    for (int axis = 0; axis < axes; axis++) {
        float centred = within_reach(to_pixels(sampler, at[axis], size[axis])) - 0.5f;
        int index = floor(centred);
        high_weight[axis] = centred - floor(centred);
        low[axis] = wrap(sampler, index, size[axis]);
        high[axis] = wrap(sampler, index + 1, size[axis]);
    }
    // The optimiser unrolls this once the format is known, which makes it short.
    float4 sum = 0;
    for (int corner = 0; corner < 1 << axes; corner++) {
        int3 is_high = (corner & (int3)(1, 2, 4)) != 0;
        float3 weight = is_high ? high_weight : 1 - high_weight;
        Colour colour = fetch(image, sampler, is_high ? high : low, layer);
        sum += weight.x * weight.y * weight.z * as_float4(colour);
    }
    return sum;
}

HELPER int layer_at(Image image, int index) { return clamp(index, 0, image->array_size - 1); }
HELPER int layer_at(Image image, float index) { return layer_at(image, (int)rint(within_reach(index))); }

// A write outside the image is dropped.
HELPER void store(Image image, int3 position, int layer, Colour colour) {
    if (all(as_uint3(position) < as_uint3(extent(image))))
        __gantry_store_pixel(image, position + (int3)(0, 0, layer), colour);
}
