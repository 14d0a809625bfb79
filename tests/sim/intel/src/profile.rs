//! Which GPU is simulated, and which fault is injected. Both come from the environment.

pub struct Profile {
    pub name: &'static str,
    pub driver: &'static str,
    pub pci_id: u32,
    /// The graphics generation.
    pub generation: u32,
    pub subslices: u32,
    pub execution_units: u32,
    pub has_shared_cache: bool,
    /// Whether each context has an address space of its own.
    pub has_full_address_space: bool,
    /// The answer to a pinned object, though every GPU claims to accept them.
    pub pinning_error: Option<i32>,
    pub has_relocations: bool,
}

const SKYLAKE: Profile = Profile {
    name: "skl",
    driver: "i915",
    pci_id: 0x1912,
    generation: 9,
    subslices: 3,
    execution_units: 24,
    has_shared_cache: true,
    has_full_address_space: true,
    pinning_error: None,
    has_relocations: true,
};
const HASWELL: Profile = Profile {
    name: "hsw",
    pci_id: 0x0412,
    generation: 7,
    subslices: 2,
    execution_units: 20,
    has_full_address_space: false,
    pinning_error: Some(libc::EBUSY),
    ..SKYLAKE
};
const TIGER_LAKE: Profile = Profile {
    name: "tgllp",
    pci_id: 0x9a49,
    generation: 12,
    subslices: 6,
    execution_units: 96,
    ..SKYLAKE
};

static PROFILES: &[Profile] = &[
    SKYLAKE,
    Profile {
        name: "skl-nosoftpin",
        pinning_error: Some(libc::EBUSY),
        ..SKYLAKE
    },
    Profile {
        name: "bxt",
        pci_id: 0x5a84,
        execution_units: 18,
        has_shared_cache: false,
        ..SKYLAKE
    },
    Profile {
        name: "icllp",
        pci_id: 0x8a52,
        generation: 11,
        subslices: 8,
        execution_units: 64,
        ..SKYLAKE
    },
    TIGER_LAKE,
    Profile {
        name: "adlp-nosoftpin",
        pci_id: 0x46a6,
        pinning_error: Some(libc::ENOSPC),
        has_relocations: false,
        ..TIGER_LAKE
    },
    Profile {
        name: "ivb",
        pci_id: 0x0162,
        ..HASWELL
    },
    HASWELL,
    Profile {
        name: "dg2",
        pci_id: 0x56a0,
        has_shared_cache: false,
        has_relocations: false,
        ..TIGER_LAKE
    },
    Profile {
        name: "xe",
        driver: "xe",
        ..TIGER_LAKE
    },
];

pub fn current() -> &'static Profile {
    let name = std::env::var("GANTRY_SIM").unwrap_or_default();
    PROFILES
        .iter()
        .find(|profile| profile.name == name)
        .unwrap_or_else(|| fatal!("no profile is named '{name}'"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The submission is refused with this error.
    Refusal(i32),
    /// Every call is first answered with EINTR, then with EAGAIN.
    Interruptions,
    /// The batch does nothing, and the reset is counted against it.
    Hang,
    /// The batch does nothing, and nothing is counted.
    Skip,
    /// The batch ends with its tag written, but a reset is counted meanwhile.
    Bystander,
    /// Every batch with a pinned object is accepted, and then does nothing.
    IgnoredPinning,
    /// The context is banned.
    Ban,
    /// The node cannot be opened.
    Permission,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub kind: FaultKind,
    /// Which launch it strikes, counting from 1.
    pub at: u64,
}

/// `GANTRY_SIM_FAULT` is `KIND` or `KIND@N`.
pub fn fault() -> Option<Fault> {
    let text = std::env::var("GANTRY_SIM_FAULT").ok()?;
    let (name, at) = text.split_once('@').unwrap_or((&text, "1"));
    let kind = match name {
        "ebusy" => FaultKind::Refusal(libc::EBUSY),
        "enospc" => FaultKind::Refusal(libc::ENOSPC),
        "eintr" => FaultKind::Interruptions,
        "hang" => FaultKind::Hang,
        "skip" => FaultKind::Skip,
        "bystander" => FaultKind::Bystander,
        "ignored-pinning" => FaultKind::IgnoredPinning,
        "ban" => FaultKind::Ban,
        "eacces" => FaultKind::Permission,
        _ => fatal!("no fault is named '{name}'"),
    };
    Some(Fault {
        kind,
        at: at
            .parse()
            .unwrap_or_else(|_| fatal!("'{at}' is not a number")),
    })
}
