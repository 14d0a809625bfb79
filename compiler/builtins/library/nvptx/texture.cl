#include "image/image.h"

ulong __gantry_texture(Image image) { return image->texture; }
