; By the time these are linked, an image is a pointer to its descriptor and a sampler is its bits.
; OpenCL C has no way to say so.

define ptr @__gantry_descriptor(ptr %image) nounwind memory(none) {
  ret ptr %image
}

define i32 @__gantry_sampler_bits(i32 %sampler) nounwind memory(none) {
  ret i32 %sampler
}

; Clang calls this for each sampler constant.
define i32 @__translate_sampler_initializer(i32 %bits) nounwind memory(none) {
  ret i32 %bits
}
