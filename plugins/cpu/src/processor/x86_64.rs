use super::Model;

/// Each level of the instruction set, with its 32-bit lanes.
pub(crate) const LEVELS: [(&str, u32); 4] = [
    ("x86-64", 4),
    ("x86-64-v2", 4),
    ("x86-64-v3", 8),
    ("x86-64-v4", 16),
];

/// `field` reads `/proc/cpuinfo`.
pub(crate) fn model<'a>(architecture: &str, field: impl Fn(&str) -> Option<&'a str>) -> Model {
    let vendor = field("vendor_id").unwrap_or("unknown");
    let mut features = extensions_beyond(architecture);
    // Zen runs gathers and scatters as long microprograms.
    features.extend((vendor == "AuthenticAMD").then(|| "slow-gathers".to_owned()));
    Model {
        name: field("model name").unwrap_or("x86-64 processor").into(),
        vendor: vendor.into(),
        vendor_id: match vendor {
            "AuthenticAMD" => 0x1022,
            "GenuineIntel" => 0x8086,
            _ => 0,
        },
        features,
    }
}

pub(crate) fn supported_level() -> usize {
    macro_rules! has {
        ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let levels = [
        has!("sse4.2", "ssse3", "popcnt", "cmpxchg16b"),
        has!("avx2", "fma", "bmi1", "bmi2", "f16c", "lzcnt", "movbe"),
        has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
    ];
    levels.into_iter().take_while(|present| *present).count()
}

/// Instructions that many processors of a level have, in LLVM's spelling. They speed up byte
/// shuffles, rotations and bit counts.
fn extensions_beyond(architecture: &str) -> Vec<String> {
    macro_rules! present {
        ($($feature:tt),*) => { [$(std::arch::is_x86_feature_detected!($feature).then_some($feature)),*] };
    }
    let found = present!(
        "avx512vbmi",
        "avx512vbmi2",
        "avx512vpopcntdq",
        "avx512bitalg",
        "gfni"
    );
    let usable = found
        .into_iter()
        .flatten()
        .filter(|_| architecture == "x86-64-v4");
    usable.map(|feature| format!("+{feature}")).collect()
}
