// Dot products of the four bytes of two words, for devices with no instruction for them. Every
// step works on a whole word, so on a CPU each work-item keeps its lane and nothing is shuffled.
#include "common.h"

HELPER int with_sign(uint word, int byte) { return (int)(word << (24 - 8 * byte)) >> 24; }
HELPER int without_sign(uint word, int byte) { return word >> 8 * byte & 0xff; }

#define SUM(left, right) \
    (left(a, 0) * right(b, 0) + left(a, 1) * right(b, 1) + left(a, 2) * right(b, 2) + left(a, 3) * right(b, 3))

int __gantry_dot_signed(uint a, uint b) { return SUM(with_sign, with_sign); }
int __gantry_dot_unsigned(uint a, uint b) { return SUM(without_sign, without_sign); }
int __gantry_dot_mixed(uint a, uint b) { return SUM(with_sign, without_sign); }
