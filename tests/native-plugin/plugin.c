// The example plugin, changed to take OpenMP images for a processor that Gantry does not know.
// They are x86-64 images with another e_machine.
#define gantry_plugin_query example_query
#include "../../examples/plugin-c/serial.c"
#undef gantry_plugin_query

static GantryStatus describe_native(void *plugin, uint32_t index, GantryDeviceInfo *info) {
  describe(plugin, index, info);
  info->architecture = "unheard-of";
  info->image_kinds = GANTRY_IMAGE_NATIVE;
  return GANTRY_OK;
}

static const void *find_extension(void *plugin, uint32_t index, GantryExtensionId id) {
  static const GantryNativeImageExtension native = {.struct_size = sizeof native, .elf_machine = EM_RISCV};
  return id == GANTRY_EXTENSION_NATIVE_IMAGE ? &native : NULL;
}

static GantryStatus load_native(void *device, const GantryImage *image, void **out_module) {
  GantryBytes bytes = image->parts[0];
  Elf64_Ehdr *copy = malloc(bytes.size);
  if (!copy) return no_memory();
  memcpy(copy, bytes.data, bytes.size);
  copy->e_machine = EM_X86_64;
  GantryImage restored = *image;
  restored.parts = &(GantryBytes){(const uint8_t *)copy, bytes.size};
  GantryStatus status = load_image(device, &restored, out_module);
  free(copy);
  return status;
}

const GantryPlugin *gantry_plugin_query(uint32_t host_major) {
  static GantryPlugin changed;
  changed = hooks;
  changed.device_describe = describe_native;
  changed.find_extension = find_extension;
  changed.load_image = load_native;
  return &changed;
}
