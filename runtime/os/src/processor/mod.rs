//! What differs between the host's processors.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod own;

pub use own::*;

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn store(
        out: *mut [u64; 10],
        a: u64,
        b: u64,
        c: u64,
        d: u64,
        e: u64,
        f: u64,
        g: u64,
        h: u64,
        i: u64,
        j: u64,
    ) {
        // SAFETY: the test passes an array.
        unsafe { out.write([a, b, c, d, e, f, g, h, i, j]) };
    }

    #[test]
    fn passes_parameters_in_registers_and_on_the_stack() {
        let mut seen = [0u64; 10];
        let words = [seen.as_mut_ptr() as u64, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
        // SAFETY: `store` takes eleven such parameters.
        unsafe { call_with_words(store as *const () as u64, &words) };
        assert_eq!(seen, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    }

    #[test]
    fn streams_exactly_the_range_at_any_alignment() {
        let source: Vec<u8> = (1..=250).cycle().take(400).collect();
        for start in 0..70 {
            for length in [0, 1, 63, 64, 65, 128, 300] {
                let mut target = vec![0; 400];
                // SAFETY: both vectors hold these ranges.
                unsafe {
                    copy_past_caches(source[3..].as_ptr(), target[start..].as_mut_ptr(), length)
                };
                let mut expected = vec![0; 400];
                expected[start..][..length].copy_from_slice(&source[3..][..length]);
                assert_eq!(target, expected, "{length} bytes at {start}");
            }
        }
    }
}
