// Images over ordinary buffers. The client's `image` module is the other side of this.
#include "common.h"

typedef struct {
    global uchar *pixels;
    ulong row_pitch, slice_pitch;
    int width, height, depth, array_size;
    int order, type;
} Descriptor;

typedef const private Descriptor *Image;

// A pixel's four components, as the bits of floats or of integers.
typedef uint4 Colour;

// A position is (x, y, slice or layer), and is inside the image.
Colour __gantry_load_pixel(Image image, int3 position);
void __gantry_store_pixel(Image image, int3 position, Colour colour);
Colour __gantry_border_colour(Image image);
