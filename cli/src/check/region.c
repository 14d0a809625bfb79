// An image as clang makes one for the cpu device. Some parameters are passed on the stack.

unsigned counter = 100;

void region(unsigned *out, long a, long b, long c, long d, long e, long f, long g, long h) {
  long parameters[] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; i++) out[i] = parameters[i] >> 32;
  out[8] = ++counter;
}
