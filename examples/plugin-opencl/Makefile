# Builds the plugin against an installed Gantry, which pkg-config finds.

CFLAGS ?= -O2 -Wall

libgantry_plugin_forward.so: forward.c
	$(CC) $(CFLAGS) -shared -fPIC $$(pkg-config --cflags gantry) $< -o $@ -ldl -lpthread
