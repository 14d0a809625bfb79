// A target that has textures replaces these.
#include "image/image.h"

ulong __gantry_texture(Image image) { return 0; }
float4 __gantry_filter(ulong texture, float x, float y) { return 0; }
