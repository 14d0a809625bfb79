; What clang's images ask of the C library for output. Each is linked only if it is called.
target triple = "amdgcn-amd-amdhsa"

; The OpenMP front end stores the address of its buffer here.
@__gantry_output = linkonce protected addrspace(1) externally_initialized global i64 0
@stdout = linkonce hidden addrspace(1) global ptr null
@line = private addrspace(4) constant [4 x i8] c"%s\0A\00"
@letter = private addrspace(4) constant [3 x i8] c"%c\00"
@assertion = private addrspace(4) constant [35 x i8] c"%s:%u: %s: Assertion `%s' failed.\0A\00"

declare i32 @__record_printf(i64, ptr, ptr, i64)

; From clang 20 on, no argument is aligned to more than 4 bytes.
define linkonce_odr hidden i32 @vprintf(ptr %format, ptr %arguments) {
  %output = load i64, ptr addrspace(1) @__gantry_output
  %result = call i32 @__record_printf(i64 %output, ptr %format, ptr %arguments, i64 4)
  ret i32 %result
}

define linkonce_odr hidden i32 @rpc_fprintf(ptr %stream, ptr %format, ptr %arguments, i64 %size) {
  %output = load i64, ptr addrspace(1) @__gantry_output
  %result = call i32 @__record_printf(i64 %output, ptr %format, ptr %arguments, i64 8)
  ret i32 %result
}

define linkonce_odr hidden i32 @puts(ptr %text) {
  %place = alloca ptr, addrspace(5)
  %arguments = addrspacecast ptr addrspace(5) %place to ptr
  store ptr %text, ptr %arguments
  %result = call i32 @vprintf(ptr addrspacecast (ptr addrspace(4) @line to ptr), ptr %arguments)
  ret i32 %result
}

define linkonce_odr hidden i32 @putchar(i32 %code) {
  %place = alloca i32, addrspace(5)
  %arguments = addrspacecast ptr addrspace(5) %place to ptr
  store i32 %code, ptr %arguments
  call i32 @vprintf(ptr addrspacecast (ptr addrspace(4) @letter to ptr), ptr %arguments)
  ret i32 %code
}

%failure = type <{ ptr, i32, ptr, ptr }>

define linkonce_odr hidden void @__assert_fail(ptr %condition, ptr %file, i32 %line, ptr %function) {
  %place = alloca %failure, align 8, addrspace(5)
  %arguments = addrspacecast ptr addrspace(5) %place to ptr
  %one = insertvalue %failure poison, ptr %file, 0
  %two = insertvalue %failure %one, i32 %line, 1
  %three = insertvalue %failure %two, ptr %function, 2
  %all = insertvalue %failure %three, ptr %condition, 3
  store %failure %all, ptr %arguments, align 4
  call i32 @vprintf(ptr addrspacecast (ptr addrspace(4) @assertion to ptr), ptr %arguments)
  fence seq_cst
  call void @llvm.trap()
  unreachable
}
