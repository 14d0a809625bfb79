// Writes the records that the client's `printf` module reads.
#include "common.h"

enum { USED, ROOM, LOST, HEADER_WORDS = 4 };

// Returns null if the record does not fit.
HELPER global uint *reserve(global uint *buffer, ulong size) {
    uint room = buffer[ROOM];
    // Looking first keeps the count from wrapping, however many calls find the buffer full.
    if (size > room || ((volatile global uint *)buffer)[USED] > room)
        return 0;
    uint start = atomic_add(&buffer[USED], (uint)size);
    if ((ulong)start + 8 > room)
        return 0;
    global uint *record = buffer + HEADER_WORDS + start / 4;
    bool fits = start + size <= room;
    record[0] = fits ? size : 0;
    return fits ? record : 0;
}

// Starts a record of `size` bytes and returns where its arguments go, or null if it does not fit.
global char *__gantry_printf_start(global uint *buffer, ulong size, uint format) {
    if (!buffer)
        return 0;
    global uint *record = reserve(buffer, size);
    if (!record) {
        if (((volatile global uint *)buffer)[LOST] < INT_MAX)
            atomic_inc(&buffer[LOST]);
        return 0;
    }
    record[1] = format;
    return (global char *)(record + 2);
}

HELPER bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Whether `c` can stand between a conversion's `%` and its letter.
HELPER bool is_modifier(char c) {
    return is_digit(c) || c == '-' || c == '+' || c == ' ' || c == '#' || c == '.' || c == '*' ||
           c == 'v' || c == 'h' || c == 'l' || c == 'j' || c == 'z' || c == 't' || c == 'L';
}

// `limit` gives how many bytes `format` may read behind the pointer that is its argument `index`:
// none unless that is for `%s`. With a precision, the text need not have a terminator. `previous`
// is the argument before, which `%.*s` takes for its precision.
#define TEXT_FUNCTIONS(space, number)                                                        \
    ulong __gantry_printf_limit_##number(const space char *format, uint index, int previous) { \
        while (format && *format) {                                                          \
            if (*format++ != '%')                                                            \
                continue;                                                                    \
            ulong precision = ULONG_MAX;                                                     \
            for (; is_modifier(*format); format++) {                                         \
                if (*format == '*' && index-- == 0)                                          \
                    return 0;                                                                \
                if (*format == '.')                                                          \
                    precision = 0;                                                           \
                else if (*format == '*' && precision == 0)                                   \
                    precision = previous < 0 ? ULONG_MAX : previous;                         \
                else if (is_digit(*format) && precision <= INT_MAX)                          \
                    precision = 10 * precision + (*format - '0');                            \
            }                                                                                \
            if (*format == '%')                                                              \
                format++;                                                                    \
            else if (index-- == 0)                                                           \
                return *format == 's' ? precision : 0;                                       \
        }                                                                                    \
        return 0;                                                                            \
    }                                                                                        \
    ulong __gantry_printf_length_##number(const space char *text, ulong limit) {             \
        ulong length = 0;                                                                    \
        while (text && length < limit && text[length])                                       \
            length++;                                                                        \
        return length;                                                                       \
    }                                                                                        \
    void __gantry_printf_put_##number(const space char *text, ulong length, global char *slot) { \
        *(global ulong *)slot = length;                                                      \
        for (ulong i = 0; i < length; i++)                                                   \
            slot[8 + i] = text[i];                                                           \
    }
TEXT_FUNCTIONS(private, 0)
TEXT_FUNCTIONS(global, 1)
TEXT_FUNCTIONS(constant, 2)
TEXT_FUNCTIONS(local, 3)
TEXT_FUNCTIONS(generic, 4)
