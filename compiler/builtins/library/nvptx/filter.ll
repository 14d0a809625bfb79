; OpenCL C cannot name the type that this intrinsic returns. An image that a kernel samples does not
; change during the launch, so the call counts as reading no memory.

declare { float, float, float, float } @llvm.nvvm.tex.unified.2d.v4f32.f32(i64, float, float)

define <4 x float> @__gantry_filter(i64 %texture, float %x, float %y) nounwind willreturn memory(none) {
  %all = call { float, float, float, float } @llvm.nvvm.tex.unified.2d.v4f32.f32(i64 %texture, float %x, float %y) nounwind willreturn memory(none)
  %first = extractvalue { float, float, float, float } %all, 0
  %second = extractvalue { float, float, float, float } %all, 1
  %third = extractvalue { float, float, float, float } %all, 2
  %fourth = extractvalue { float, float, float, float } %all, 3
  %one = insertelement <4 x float> poison, float %first, i32 0
  %two = insertelement <4 x float> %one, float %second, i32 1
  %three = insertelement <4 x float> %two, float %third, i32 2
  %four = insertelement <4 x float> %three, float %fourth, i32 3
  ret <4 x float> %four
}
