# A plugin from outside the project, for a device that reads SPIR-V.

SPIRV_PLUGIN := $(TEST_BIN)/spirv-plugin/libgantry_plugin_spirv.so

.PHONY: test-spirv-plugin
test: test-spirv-plugin

test-spirv-plugin: dist $(SPIRV_PLUGIN) $(TEST_BIN)/spirv-plugin/client
	tests/spirv-plugin/run $(GANTRY) $(dir $(SPIRV_PLUGIN))

$(SPIRV_PLUGIN): tests/spirv-plugin/plugin.c examples/plugin-c/serial.c include/gantry_plugin.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -shared -fPIC -Iinclude $< -o $@

$(TEST_BIN)/spirv-plugin/client: tests/spirv-plugin/client.c tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)
