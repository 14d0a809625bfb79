// The example plugin, changed to ask for SPIR-V. It runs nothing, and saves each image that it is
// given in the file that SPIRV_PLUGIN_OUTPUT names.
#define gantry_plugin_query example_query
#include "../../examples/plugin-c/serial.c"
#undef gantry_plugin_query

static GantryStatus describe_spirv(void *plugin, uint32_t index, GantryDeviceInfo *info) {
  describe(plugin, index, info);
  info->architecture = "unheard-of";
  info->image_kinds = GANTRY_IMAGE_SPIRV;
  return GANTRY_OK;
}

static GantryStatus save_image(void *device, const GantryImage *image, void **out_module) {
  FILE *file = fopen(getenv("SPIRV_PLUGIN_OUTPUT"), "wb");
  if (file && image->kind == GANTRY_IMAGE_SPIRV) fwrite(image->parts[0].data, 1, image->parts[0].size, file);
  if (file) fclose(file);
  return fail(GANTRY_FAILED, "this plugin only saves images");
}

const GantryPlugin *gantry_plugin_query(uint32_t host_major) {
  static GantryPlugin changed;
  changed = hooks;
  changed.device_describe = describe_spirv;
  changed.load_image = save_image;
  return &changed;
}
