// Images over ordinary buffers. The client's `image` module is the other side of this.
#include "common.h"

typedef struct {
    global uchar *pixels;
    ulong row_pitch;
    union {
        ulong slice_pitch;
        ulong texture; // of a 2D image, or zero
    };
    int width, height, depth, array_size;
    int order, type;
} Descriptor;

typedef const private Descriptor *Image;

// A pixel's four components, as the bits of floats or of integers.
typedef uint4 Colour;

// handles.ll defines this, one function for all kinds of image.
#define DESCRIPTOR(image_type) \
    BUILTIN __attribute__((const)) Image describe(image_type image) __asm__("__gantry_descriptor");

uint __gantry_pixel_bytes(Image image);

// A position is (x, y, slice or layer), and is inside the image.
Colour __gantry_load_pixel(Image image, int3 position);
void __gantry_store_pixel(Image image, int3 position, Colour colour);
Colour __gantry_border_colour(Image image);
// `channels` are in the order of memory. Those that the image lacks may hold anything.
Colour __gantry_colour_of_channels(Image image, float4 channels);

// Zero, unless the device's hardware filters this 2D image.
ulong __gantry_texture(Image image);
// Filters at a place in pixels, clamped to the edge.
float4 __gantry_filter(ulong texture, float x, float y);
