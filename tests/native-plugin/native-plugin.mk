# A plugin from outside the project, which takes OpenMP images for a processor of its own.

NATIVE_BIN := $(TEST_BIN)/native-plugin

.PHONY: test-native-plugin
test: test-native-plugin

test-native-plugin: dist $(NATIVE_BIN)/libgantry_plugin_native.so $(NATIVE_BIN)/region
	tests/native-plugin/run $(GANTRY) $(NATIVE_BIN)

$(NATIVE_BIN)/libgantry_plugin_native.so: tests/native-plugin/plugin.c examples/plugin-c/serial.c include/gantry_plugin.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -shared -fPIC -Iinclude $< -o $@

$(NATIVE_BIN)/region: tests/native-plugin/region.c tests/openmp/device.h | test-packages
	@mkdir -p $(@D)
	clang-22 $(X86_TARGET) $< -o $@
