//! Work-items that wait for one another run one at a time. Those that cannot wait keep their lanes.

use crate::cases::linear;
use crate::processor::native_builds;
use crate::run::{Build, Fenced, Kernel};

const ITEMS: u32 = 100;
const SUM_OF_IDS: u32 = ITEMS * (ITEMS - 1) / 2;

const HELPERS: &str = "
#define RARE __attribute__((noinline, cold))
RARE void take(volatile global uint *lock) { while (atomic_cmpxchg(lock, 0, 1)) {} }
RARE void take_further_down(volatile global uint *lock) { take(lock); }
RARE bool try_to_take(volatile global uint *lock) { return !atomic_xchg(lock, 1); }
RARE uint peek(global uint *p) { return *p; }
uint fetch_or(volatile global uint *p, uint bits) {
    uint seen = *p, old;
    do { old = seen; seen = atomic_cmpxchg(p, old, old | bits); } while (seen != old);
    return old;
}";

/// A kernel of `body`, whose `lock` is the first word of `out`.
fn compile(body: &str) -> Kernel {
    let source = format!(
        "{HELPERS}
        kernel void run(global uint *out, int n) {{
            volatile global uint *lock = out;
            global atomic_uint *object = (global atomic_uint *)out;
            uint i = get_global_id(0);
            {body}
        }}"
    );
    let build = Build {
        options: "-cl-std=CL3.0",
        // Otherwise a small kernel with a compare-and-swap starts with one lane, for speed.
        features: "lanes=8",
        ..native_builds().pop().unwrap()
    };
    Kernel::compile(&source, build)
}

fn run(kernel: &Kernel) -> Vec<u32> {
    let out = Fenced::new(&[0; 1024]);
    kernel.run(linear(ITEMS.into(), ITEMS), &[&out], &[ITEMS as i32]);
    out.words()
}

#[test]
fn every_kind_of_lock_keeps_the_kernel_to_one_lane() {
    let release = "atomic_xchg(lock, 0);";
    let locks = [
        ("while (atomic_cmpxchg(lock, 0, 1)) {}", release),
        ("take(lock);", release),
        ("take_further_down(lock);", release),
        ("while (!try_to_take(lock)) {}", release),
        ("while (fetch_or(lock, 1) & 1) {}", release),
        (
            "while (atomic_inc(lock) != 0) atomic_dec(lock);",
            "atomic_dec(lock);",
        ),
        (
            "while (atomic_inc(lock) > 0) atomic_dec(lock);",
            "atomic_dec(lock);",
        ),
        (
            "uint v; do v = *lock & ~1; while (atomic_cmpxchg(lock, v, v | 1) != v);",
            "atomic_inc(lock);",
        ),
        (
            "uint v; do v = *lock; while (v & 1 || atomic_cmpxchg(lock, v, v | 1) != v);",
            "atomic_inc(lock);",
        ),
        (
            "uint v = 0; while (!atomic_compare_exchange_weak(object, &v, v | 1)) v &= ~1;",
            "atomic_inc(lock);",
        ),
        (
            "uint turn = atomic_inc(out + 2); while (*lock != turn) {}",
            "atomic_inc(lock);",
        ),
        (
            "uint got[4]; do got[i & 3] = atomic_xchg(lock, 1); while (got[(i + n) & 3]);",
            release,
        ),
        (
            "uint k = 0; while (i && !lock[2 + i - 1 + k / 1000000]) k++;",
            "lock[2 + i] = 1;",
        ),
        (
            "while (*out != i) mem_fence(CLK_GLOBAL_MEM_FENCE);",
            "*out = i + 1;",
        ),
    ];
    for (take, release) in locks {
        let kernel = compile(&format!("{take} out[1] += i; {release}"));
        assert!(kernel.remark.contains("may wait for another"), "{take}");
        assert_eq!(run(&kernel)[1], SUM_OF_IDS, "{take}");
    }
}

#[test]
fn loops_that_end_without_help_are_vectorised() {
    let bodies = [
        "uint seen = *out, old;
         do { old = seen; seen = atomic_cmpxchg(out, old, old + i); } while (seen != old);",
        "uint old; do old = *lock; while (atomic_cmpxchg(lock, old, old + i) != old);",
        "uint v = atomic_load(object); while (!atomic_compare_exchange_weak(object, &v, v + i)) {}",
        "uint old = *lock, seen;
         while (old < 1000000 && (seen = atomic_cmpxchg(lock, old, old + i)) != old) old = seen;",
        "for (uint k = 0; k < i; k++) {
             uint old; do old = *lock; while (atomic_cmpxchg(lock, old, old + 1) != old);
         }",
        "uint task; while ((task = atomic_inc(out + 1)) < n) out[2 + task] = task; atomic_add(out, i);",
        "for (uint k = 0; k < i; k++) out[1 + atomic_inc(out) % 8] = 1;",
    ];
    for body in bodies {
        let kernel = compile(body);
        assert!(kernel.description.lanes > 1, "{body}: {}", kernel.remark);
        assert_eq!(run(&kernel)[0], SUM_OF_IDS, "{body}");
    }
}

#[test]
fn what_was_read_under_a_lock_stays_with_its_work_item() {
    for read in ["out[1]", "peek(out + 1)"] {
        let kernel = compile(&format!(
            "take(lock); uint mine = {read}; out[1] = mine + 1; atomic_xchg(lock, 0);
             barrier(CLK_GLOBAL_MEM_FENCE); out[2 + i] = mine;"
        ));
        let mut numbers = run(&kernel)[2..][..ITEMS as usize].to_vec();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..ITEMS), "{read}");
    }
}
