use gantry_compiler::{Assumptions, KnownInteger};
use proptest::prelude::*;

fn facts() -> impl Strategy<Value = Assumptions> {
    let values = prop::collection::vec(0..3u64, 4);
    let rows = prop::sample::select(vec![0, 4, 16]);
    (values, any::<[[bool; 3]; 2]>(), rows, any::<bool>()).prop_map(
        |(values, [[small, aligned, separate], flat_axes], row_multiple, has_few_items)| {
            Assumptions {
                constants: (values.into_iter().enumerate())
                    .map(|(argument, value)| KnownInteger { argument, value })
                    .collect(),
                has_small_ids: small,
                has_aligned_pointers: aligned,
                has_separate_buffers: separate,
                flat_axes,
                row_multiple,
                has_few_items,
            }
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn narrowing_keeps_just_what_both_launches_show(first in facts(), second in facts()) {
        let mut common = first.clone();
        common.narrow_to(&second);
        prop_assert!(common.follow_from(&first) && common.follow_from(&second));
        prop_assert_eq!(common == first, first.follow_from(&second));
        let agreeing = first.constants.iter().zip(&second.constants).filter(|(a, b)| a == b);
        prop_assert_eq!(common.constants.len(), agreeing.count());
    }
}
