// C's printf for images that other compilers have made. It records its call for the host to format.
// `frontends/omptarget/src/output.rs` reads the records, and describes them.
#include "common.h"

typedef private const char *Text;

// It only counts while `start` is zero.
typedef struct {
    ulong start, size;
} Record;

static void add_bytes(private Record *record, Text bytes, ulong count) {
    global char *next = (global char *)(record->start + record->size);
    for (ulong index = 0; record->start && index < count; index++) next[index] = bytes[index];
    record->size += count;
}

static void add_byte(private Record *record, char byte) { add_bytes(record, &byte, 1); }

static void add_text(private Record *record, Text text, ulong limit) {
    ulong length = 0;
    while (length < limit && text[length]) length++;
    add_bytes(record, text, length);
    add_byte(record, 0);
}

static ulong next_argument(private Text *arguments, ulong size, ulong max_alignment) {
    ulong alignment = min(size, max_alignment);
    private const uint *words = (private const uint *)(((ulong)*arguments + alignment - 1) & -alignment);
    *arguments = (Text)words + size;
    return size == 8 ? upsample(words[1], words[0]) : words[0];
}

static bool is_among(char letter, constant char *letters) {
    while (*letters && *letters != letter) letters++;
    return *letters;
}

// Adds a piece for the text up to the end of the next conversion, and returns what follows.
static Text add_piece(private Record *record, Text format, private Text *arguments, ulong max_alignment) {
    Text end = format;
    while (*end && (*end != '%' || end[1] == '%')) end += *end == '%' ? 2 : 1;
    Text conversion = end;
    int stars[2], star_count = 0, precision = -1;
    bool has_precision = false, is_long = false;
    for (end += *end != 0; is_among(*end, "-+ #'0123456789.*hljzt"); end++) {
        if (*end == '.') has_precision = true, precision = 0;
        if (*end == '*' && star_count < 2) stars[star_count++] = next_argument(arguments, 4, max_alignment);
        if (has_precision && *end == '*') precision = stars[star_count - 1];
        if (has_precision && *end >= '0' && *end <= '9') precision = 10 * precision + *end - '0';
        is_long |= is_among(*end, "ljzt");
    }
    char kind = is_among(*end, "aAeEfFgG") ? 'f' : is_among(*end, "cdiouxXp") ? 'i' : *end == 's' && !is_long ? 's' : 't';
    if (kind == 't') end = conversion, star_count = 0;
    ulong length = end - format + (kind != 't');

    add_byte(record, kind);
    add_text(record, format, length);
    add_byte(record, star_count);
    add_bytes(record, (Text)stars, 4 * star_count);
    // After a conversion that is not known, the other arguments cannot be found. The rest is printed as it is.
    if (kind == 't') {
        char as_text[] = "s%s\0";
        if (*end) add_bytes(record, as_text, sizeof as_text), add_text(record, end, ULONG_MAX);
        while (*end) end++;
        return end;
    }
    ulong value = next_argument(arguments, kind != 'i' || is_long || *end == 'p' ? 8 : 4, max_alignment);
    char null[] = "(null)";
    if (kind == 's')
        add_text(record, value ? (Text)value : null, precision < 0 ? ULONG_MAX : precision);
    else
        add_bytes(record, (Text)&value, 8);
    return format + length;
}

static void add_call(private Record *record, Text format, Text arguments, ulong max_alignment) {
    while (*format) format = add_piece(record, format, &arguments, max_alignment);
}

// `output` starts with the number of bytes that have been asked for, and the number that fit after that.
int __gantry_c___record_printf(ulong output, Text format, Text arguments, ulong max_alignment) {
    global ulong *header = (global ulong *)output;
    Record record = {0, 0};
    add_call(&record, format, arguments, max_alignment);
    ulong start = atom_add(header, record.size);
    if (start + record.size > header[1]) return -1;
    record = (Record){(ulong)(header + 2) + start, 0};
    add_call(&record, format, arguments, max_alignment);
    return 0;
}
