// The image functions, for each kind of image.
#include "image/image.h"
#include "image/sample.h"

// handles.ll defines this.
__attribute__((const)) int __gantry_sampler_bits(sampler_t sampler);

// Each kind has coordinates of some width, and says how to take a place and a layer from them.
#define PLACE_1d(type, at) (type##3)(at, 0, 0)
#define PLACE_1d_buffer PLACE_1d
#define PLACE_1d_array(type, at) (type##3)(at.x, 0, 0)
#define PLACE_2d(type, at) (type##3)(at, 0)
#define PLACE_2d_array(type, at) (type##3)(at.xy, 0)
#define PLACE_3d(type, at) at.xyz
#define LAYER_1d(image, at) 0
#define LAYER_1d_buffer(image, at) 0
#define LAYER_1d_array(image, at) layer_at(describe(image), at.y)
#define LAYER_2d(image, at) 0
#define LAYER_2d_array(image, at) layer_at(describe(image), at.z)
#define LAYER_3d(image, at) 0

#define FILTER_1d sample_linear
#define FILTER_1d_array sample_linear
#define FILTER_2d filter_plane
#define FILTER_2d_array sample_linear
#define FILTER_3d sample_linear

#define FROM_COLOUR_f as_float4
#define FROM_COLOUR_i as_int4
#define FROM_COLOUR_ui as_uint4
#define FROM_COLOUR_h(colour) convert_half4(as_float4(colour))
#define TO_COLOUR_f as_uint4
#define TO_COLOUR_i as_uint4
#define TO_COLOUR_ui as_uint4
#define TO_COLOUR_h(value) as_uint4(convert_float4(value))

// The suffix, the type of a pixel, and whether it can be filtered.
#define FOR_PIXEL_TYPES(MACRO, ...)     \
    MACRO(f, float4, true, __VA_ARGS__) \
    MACRO(h, half4, true, __VA_ARGS__)  \
    MACRO(i, int4, false, __VA_ARGS__)  \
    MACRO(ui, uint4, false, __VA_ARGS__)

#define READ(suffix, pixel, filters, access, kind, n)                                            \
    BUILTIN pixel read_image##suffix(access image##kind##_t image, int##n at) {                  \
        return FROM_COLOUR_##suffix(                                                             \
            fetch(describe(image), 0, PLACE_##kind(int, at), LAYER_##kind(image, at)));          \
    }

#define SAMPLE(suffix, pixel, filters, kind, n, axes)                                                 \
    BUILTIN pixel read_image##suffix(read_only image##kind##_t image, sampler_t sampler, int##n at) { \
        int bits = __gantry_sampler_bits(sampler);                                                    \
        return FROM_COLOUR_##suffix(                                                                  \
            fetch(describe(image), bits, PLACE_##kind(int, at), LAYER_##kind(image, at)));            \
    }                                                                                                 \
    BUILTIN pixel read_image##suffix(read_only image##kind##_t image, sampler_t sampler, float##n at) { \
        int bits = __gantry_sampler_bits(sampler), layer = LAYER_##kind(image, at);                   \
        float3 place = PLACE_##kind(float, at);                                                       \
        Colour colour = filters && (bits & CLK_FILTER_LINEAR)                                         \
                            ? as_uint4(FILTER_##kind(describe(image), bits, place, layer, axes))      \
                            : sample_nearest(describe(image), bits, place, layer, axes);              \
        return FROM_COLOUR_##suffix(colour);                                                          \
    }

#define WRITE(suffix, pixel, filters, access, kind, n)                                     \
    BUILTIN void write_image##suffix(access image##kind##_t image, int##n at, pixel value) { \
        store(describe(image), PLACE_##kind(int, at), LAYER_##kind(image, at),             \
              TO_COLOUR_##suffix(value));                                                  \
    }

#define QUERIES_1d(shape)                                                                      \
    DESCRIPTOR(shape)                                                                          \
    BUILTIN int get_image_width(shape image) { return describe(image)->width; }                \
    BUILTIN int get_image_channel_order(shape image) { return describe(image)->order; }        \
    BUILTIN int get_image_channel_data_type(shape image) { return describe(image)->type; }
#define QUERY_HEIGHT(shape) \
    BUILTIN int get_image_height(shape image) { return describe(image)->height; }
#define QUERY_ARRAY_SIZE(shape) \
    BUILTIN size_t get_image_array_size(shape image) { return describe(image)->array_size; }
#define QUERIES_1d_buffer QUERIES_1d
#define QUERIES_1d_array(shape) QUERIES_1d(shape) QUERY_ARRAY_SIZE(shape)
#define QUERIES_2d(shape)                \
    QUERIES_1d(shape) QUERY_HEIGHT(shape) \
    BUILTIN int2 get_image_dim(shape image) { return extent(describe(image)).xy; }
#define QUERIES_2d_array(shape) QUERIES_2d(shape) QUERY_ARRAY_SIZE(shape)
#define QUERIES_3d(shape)                                                       \
    QUERIES_1d(shape) QUERY_HEIGHT(shape)                                        \
    BUILTIN int get_image_depth(shape image) { return describe(image)->depth; } \
    BUILTIN int4 get_image_dim(shape image) { return (int4)(extent(describe(image)), 0); }

#define UNSAMPLED_KIND(kind, n)                 \
    QUERIES_##kind(read_only image##kind##_t)   \
    QUERIES_##kind(write_only image##kind##_t)  \
    QUERIES_##kind(read_write image##kind##_t)  \
    FOR_PIXEL_TYPES(READ, read_only, kind, n)   \
    FOR_PIXEL_TYPES(READ, read_write, kind, n)  \
    FOR_PIXEL_TYPES(WRITE, write_only, kind, n) \
    FOR_PIXEL_TYPES(WRITE, read_write, kind, n)
#define KIND(kind, n, axes) UNSAMPLED_KIND(kind, n) FOR_PIXEL_TYPES(SAMPLE, kind, n, axes)

UNSAMPLED_KIND(1d_buffer, )
KIND(1d, , 1)
KIND(1d_array, 2, 1)
KIND(2d, 2, 2)
KIND(2d_array, 4, 2)
KIND(3d, 4, 3)
