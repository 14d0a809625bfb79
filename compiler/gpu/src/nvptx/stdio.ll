; What clang's images ask of the C library beyond the driver's `vprintf`. It is linked only if it is called.
target triple = "nvptx64-nvidia-cuda"

declare void @__assertfail(ptr, ptr, i32, ptr, i64)

define linkonce_odr hidden void @__assert_fail(ptr %condition, ptr %file, i32 %line, ptr %function) {
  call void @__assertfail(ptr %condition, ptr %file, i32 %line, ptr %function, i64 1)
  unreachable
}
