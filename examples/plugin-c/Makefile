# Builds the plugin against an installed Gantry, which pkg-config finds.

CFLAGS ?= -O2 -Wall

libgantry_plugin_serial.so: serial.c
	$(CC) $(CFLAGS) -shared -fPIC $$(pkg-config --cflags gantry) $< -o $@ -ldl
