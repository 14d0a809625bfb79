// The example plugin, changed to ask for SPIR-V. It runs nothing, and saves each image that it is
// given in the file that SPIRV_PLUGIN_OUTPUT names. The build log gets the rest of the image.
#define gantry_plugin_query example_query
#include "../../examples/plugin-c/serial.c"
#undef gantry_plugin_query

static GantryStatus describe_spirv(void *plugin, uint32_t index, GantryDeviceInfo *info) {
  describe(plugin, index, info);
  info->architecture = "unheard-of";
  info->image_kinds = GANTRY_IMAGE_SPIRV;
  return GANTRY_OK;
}

static const void *find_extension(void *plugin, uint32_t index, GantryExtensionId id) {
  static const GantryLanguageExtension language = {
      .struct_size = sizeof language,
      .declined = GANTRY_DECLINE_IMAGES | GANTRY_DECLINE_SUB_GROUPS,
      .option_prefixes = "-cl-acme-",
  };
  return id == GANTRY_EXTENSION_LANGUAGE ? &language : NULL;
}

static void log_image(const GantryImage *image) {
  image->log(image->log_user, image->options);
  for (const GantryKernelLayout *kernel = image->kernels; kernel < image->kernels + image->kernel_count; kernel++) {
    for (const GantryParameter *each = kernel->parameters; each < kernel->parameters + kernel->parameter_count; each++) {
      char line[128];
      snprintf(line, sizeof line, "%s: kind %u at %u, %u bytes", kernel->name, each->kind, each->offset, each->size);
      image->log(image->log_user, line);
    }
  }
}

static GantryStatus save_image(void *device, const GantryImage *image, void **out_module) {
  FILE *file = fopen(getenv("SPIRV_PLUGIN_OUTPUT"), "wb");
  if (file && image->kind == GANTRY_IMAGE_SPIRV) fwrite(image->parts[0].data, 1, image->parts[0].size, file);
  if (file) fclose(file);
  log_image(image);
  if (!strstr(image->options, "-cl-acme-accept")) return fail(GANTRY_FAILED, "this plugin only saves images");
  *out_module = calloc(1, sizeof(Module));
  return *out_module ? GANTRY_OK : no_memory();
}

const GantryPlugin *gantry_plugin_query(uint32_t host_major) {
  static GantryPlugin changed;
  changed = hooks;
  changed.device_describe = describe_spirv;
  changed.find_extension = find_extension;
  changed.load_image = save_image;
  return &changed;
}
