// Writes the records that the client's `printf` module reads.
#include "common.h"

enum { USED, ROOM, HEADER_WORDS };

// Starts a record of `size` bytes and returns where its arguments go, or null if it does not fit.
global char *__gantry_printf_start(global uint *buffer, ulong size, uint format) {
    uint room = buffer ? buffer[ROOM] : 0;
    // Looking first keeps the count from wrapping, however many calls find the buffer full.
    if (size > room || ((volatile global uint *)buffer)[USED] > room)
        return 0;
    uint start = atomic_add(&buffer[USED], (uint)size);
    if ((ulong)start + 8 > room)
        return 0;
    global uint *record = buffer + HEADER_WORDS + start / 4;
    bool fits = start + size <= room;
    record[0] = fits ? size : 0;
    record[1] = format;
    return fits ? (global char *)(record + 2) : 0;
}

HELPER ulong length_of(constant char *text) {
    ulong length = 0;
    while (text && text[length])
        length++;
    return length;
}

// The bytes that a string takes in a record.
ulong __gantry_printf_text_size(constant char *text) { return 8 + (length_of(text) + 7) / 8 * 8; }

void __gantry_printf_put_text(global char *slot, constant char *text) {
    ulong length = length_of(text);
    *(global ulong *)slot = length;
    for (ulong i = 0; i < length; i++)
        slot[8 + i] = text[i];
}
