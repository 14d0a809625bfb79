// Reads and writes one pixel in any format. The branches depend only on the format, so all
// work-items take the same ones.
#include "image/image.h"

HELPER uint channel_bytes(int type) {
    bool is_byte = type == CLK_UNORM_INT8 || type == CLK_SNORM_INT8 ||
                   type == CLK_UNSIGNED_INT8 || type == CLK_SIGNED_INT8;
    bool is_word = type == CLK_FLOAT || type == CLK_UNSIGNED_INT32 || type == CLK_SIGNED_INT32;
    return is_byte ? 1 : is_word ? 4 : 2;
}

HELPER uint channel_count(int order) {
    return order == CLK_RGBA || order == CLK_BGRA || order == CLK_ARGB ? 4 : order == CLK_RG ? 2 : 1;
}

HELPER uint pixel_bytes(Image image) { return channel_count(image->order) * channel_bytes(image->type); }

uint __gantry_pixel_bytes(Image image) { return pixel_bytes(image); }

HELPER bool is_signed_integer(int type) { return type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32; }
HELPER bool is_integer(int type) { return type >= CLK_SIGNED_INT8 && type <= CLK_UNSIGNED_INT32; }
HELPER bool is_snorm(int type) { return type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16; }
HELPER bool is_unorm(int type) { return type == CLK_UNORM_INT8 || type == CLK_UNORM_INT16; }

// The bits of a 32-bit word that a channel does not fill.
HELPER uint spare_bits(int type) { return 32 - 8 * channel_bytes(type); }

HELPER global void *address(Image image, int3 position) {
    // A row is under 4 GiB, which saves a multiplication.
    ulong row_pitch = (uint)image->row_pitch;
    return image->pixels + (uint)position.z * image->slice_pitch + (uint)position.x * (ulong)pixel_bytes(image) +
           (uint)position.y * row_pitch;
}

// The channels in memory order, each in the low bits of its word. Absent ones are zero.
HELPER uint4 load_channels(Image image, int3 position) {
    const global uint *pixel = address(image, position);
    uint size = pixel_bytes(image);
    uint4 words = 0;
    if (size == 16)
        words = *(const global uint4 *)pixel;
    else if (size == 8)
        words.xy = *(const global uint2 *)pixel;
    else if (size == 4)
        words.x = *pixel;
    else
        words.x = size == 2 ? *(const global ushort *)pixel : *(const global uchar *)pixel;

    uint bytes = channel_bytes(image->type);
    if (bytes == 1)
        return words.xxxx >> (uint4)(0, 8, 16, 24) & 0xffu;
    return bytes == 2 ? words.xxyy >> (uint4)(0, 16, 0, 16) & 0xffffu : words;
}

HELPER void store_channels(Image image, int3 position, uint4 words) {
    uint bytes = channel_bytes(image->type), size = pixel_bytes(image);
    words &= UINT_MAX >> spare_bits(image->type);
    if (bytes == 1)
        words.x |= words.y << 8 | words.z << 16 | words.w << 24;
    else if (bytes == 2)
        words.xy = words.xz | words.yw << 16;

    global uint *pixel = address(image, position);
    if (size == 16)
        *(global uint4 *)pixel = words;
    else if (size == 8)
        *(global uint2 *)pixel = words.xy;
    else if (size == 4)
        *pixel = words.x;
    else if (size == 2)
        *(global ushort *)pixel = words.x;
    else
        *(global uchar *)pixel = words.x;
}

// A product with this is within the 1.5 ulp that a normalised channel may be off, and the highest gives 1.
HELPER float step_of(int type) {
    float for_bytes = is_snorm(type) ? 1.0f / 127 : 1.0f / 255;
    return channel_bytes(type) == 1 ? for_bytes : is_snorm(type) ? 1.0f / 32767 : 1.0f / 65535;
}

// math/primitives.cl defines this.
BUILTIN __attribute__((const)) float __gantry_steps(ushort count, float step);

HELPER float4 unorm_to_float(uint4 channels, float step) {
    return (float4)(__gantry_steps((ushort)channels.x, step), __gantry_steps((ushort)channels.y, step),
                    __gantry_steps((ushort)channels.z, step), __gantry_steps((ushort)channels.w, step));
}

HELPER uint4 decode(int type, uint4 channels) {
    uint spare = spare_bits(type);
    if (is_signed_integer(type) || is_snorm(type))
        channels = as_uint4(as_int4(channels << spare) >> spare);
    if (is_unorm(type))
        return as_uint4(unorm_to_float(channels, step_of(type)));
    if (is_snorm(type))
        return as_uint4(max(convert_float4(as_int4(channels)) * step_of(type), -1.0f));
    if (type == CLK_HALF_FLOAT)
        return as_uint4(convert_float4(as_half4(convert_ushort4(channels))));
    return channels;
}

HELPER uint4 encode(int type, uint4 values) {
    uint highest = UINT_MAX >> spare_bits(type);
    int highest_signed = highest / 2;
    float4 floats = as_float4(values);
    if (is_snorm(type) || is_unorm(type)) {
        float lowest = is_snorm(type) ? ~highest_signed : 0;
        float scale = is_snorm(type) ? highest_signed : highest;
        floats = isnan(floats) ? 0 : clamp(floats * scale, lowest, scale);
        return as_uint4(convert_int4_rte(floats));
    }
    if (type == CLK_HALF_FLOAT)
        return convert_uint4(as_ushort4(convert_half4(floats)));
    if (is_signed_integer(type))
        return as_uint4(clamp(as_int4(values), ~highest_signed, highest_signed));
    return min(values, highest);
}

HELPER Colour to_components(Image image, uint4 channels) {
    uint one = is_integer(image->type) ? 1 : as_uint(1.0f);
    switch (image->order) {
    case CLK_RGBA:
        return channels;
    case CLK_BGRA:
        return channels.zyxw;
    case CLK_ARGB:
    case CLK_A:
        return channels.yzwx;
    case CLK_INTENSITY:
        return channels.xxxx;
    case CLK_LUMINANCE:
        return (uint4)(channels.xxx, one);
    default:
        return (uint4)(channels.xyz, one);
    }
}

HELPER uint4 to_channels(int order, Colour colour) {
    if (order == CLK_BGRA)
        return colour.zyxw;
    return order == CLK_ARGB || order == CLK_A ? colour.wxyz : colour;
}

Colour __gantry_load_pixel(Image image, int3 position) {
    return to_components(image, decode(image->type, load_channels(image, position)));
}

void __gantry_store_pixel(Image image, int3 position, Colour colour) {
    store_channels(image, position, encode(image->type, to_channels(image->order, colour)));
}

Colour __gantry_border_colour(Image image) { return to_components(image, 0); }

Colour __gantry_colour_of_channels(Image image, float4 channels) {
    int4 is_present = (int4)(0, 1, 2, 3) < (int)channel_count(image->order);
    return to_components(image, as_uint4(channels) & as_uint4(is_present));
}
