use super::Model;

/// Each level of the instruction set, with its 32-bit lanes.
pub(crate) const LEVELS: [(&str, u32); 1] = [("aarch64", 4)];

/// The code that a core gives for its designer, and that company's name and PCI id.
const IMPLEMENTERS: [(&str, &str, u32); 6] = [
    ("0x41", "Arm", 0x13b5),
    ("0x46", "Fujitsu", 0x10cf),
    ("0x4e", "NVIDIA", 0x10de),
    ("0x51", "Qualcomm", 0x17cb),
    ("0x61", "Apple", 0x106b),
    ("0xc0", "Ampere", 0x1def),
];

/// `field` reads `/proc/cpuinfo`.
pub(crate) fn model<'a>(_architecture: &str, field: impl Fn(&str) -> Option<&'a str>) -> Model {
    macro_rules! present {
        ($($feature:tt => $in_llvm:literal),*) => {
            [$(std::arch::is_aarch64_feature_detected!($feature).then_some($in_llvm)),*]
        };
    }
    let features = present!("lse" => "+lse", "fp16" => "+fullfp16", "dotprod" => "+dotprod");
    let implementer = IMPLEMENTERS
        .iter()
        .find(|it| Some(it.0) == field("CPU implementer"));
    let (vendor, vendor_id) = implementer.map_or(("unknown", 0), |it| (it.1, it.2));
    Model {
        name: match (implementer, field("CPU part")) {
            (Some(_), Some(part)) => format!("{vendor} AArch64 processor {part}"),
            _ => "AArch64 processor".into(),
        },
        vendor: vendor.into(),
        vendor_id,
        features: features.into_iter().flatten().map(Into::into).collect(),
    }
}

pub(crate) fn supported_level() -> usize {
    0
}
