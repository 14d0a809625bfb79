; A sub-group is a wave of 32 or 64 lanes. They run in step, so nothing needs the caller's mask.
; `src/archive.rs` defines their number.

define i64 @__gantry_wide_active_lanes() convergent nounwind {
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  ret i64 %lanes
}

define i64 @__gantry_wide_ballot(i64 %lanes, i32 %predicate) convergent nounwind {
  %vote = icmp ne i32 %predicate, 0
  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  ret i64 %votes
}

define i32 @__gantry_shuffle(i32 %lanes, i32 %value, i32 %source) convergent nounwind {
  %address = shl i32 %source, 2
  %result = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %value)
  ret i32 %result
}

define void @__gantry_sync_lanes(i32 %lanes) convergent nounwind {
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  ret void
}

declare i64 @llvm.amdgcn.ballot.i64(i1)

declare i32 @llvm.amdgcn.ds.bpermute(i32, i32)

declare void @llvm.amdgcn.wave.barrier()
