//! Which GPUs are simulated, and which fault is injected. Both come from the environment.

pub struct Profile {
    pub name: &'static str,
    pub driver: &'static str,
    pub pci_id: u32,
    /// The graphics generation.
    pub generation: u32,
    pub revision: u32,
    /// The execution units of each, which are none where it is disabled.
    pub subslices: &'static [u32],
    pub threads_per_unit: u32,
    pub has_shared_cache: bool,
    pub has_long_atomics: bool,
    /// Of a context's address space.
    pub address_bits: u32,
    /// The answer to a pinned object, though every GPU claims to accept them.
    pub pinning_error: Option<i32>,
    pub has_relocations: bool,
}

impl Profile {
    /// Whether each context has an address space of its own.
    pub fn has_full_address_space(&self) -> bool {
        self.generation >= 8
    }

    pub fn enabled_subslices(&self) -> impl Iterator<Item = u32> {
        self.subslices.iter().copied().filter(|&units| units > 0)
    }
}

const SKYLAKE: Profile = Profile {
    name: "skl",
    driver: "i915",
    pci_id: 0x1912,
    generation: 9,
    revision: 6,
    subslices: &[8; 3],
    threads_per_unit: 7,
    has_shared_cache: true,
    has_long_atomics: true,
    address_bits: 48,
    pinning_error: None,
    has_relocations: true,
};
const APOLLO_LAKE: Profile = Profile {
    name: "bxt",
    pci_id: 0x5a84,
    revision: 11,
    subslices: &[6; 3],
    threads_per_unit: 6,
    has_shared_cache: false,
    has_long_atomics: false,
    ..SKYLAKE
};
const HASWELL: Profile = Profile {
    name: "hsw",
    pci_id: 0x0412,
    generation: 7,
    subslices: &[8; 2],
    address_bits: 31,
    pinning_error: Some(libc::EBUSY),
    ..SKYLAKE
};
const ICE_LAKE: Profile = Profile {
    name: "icllp",
    pci_id: 0x8a52,
    generation: 11,
    revision: 7,
    subslices: &[8; 8],
    ..SKYLAKE
};
const TIGER_LAKE: Profile = Profile {
    name: "tgllp",
    pci_id: 0x9a49,
    generation: 12,
    revision: 1,
    subslices: &[16; 6],
    ..SKYLAKE
};
const ALDER_LAKE: Profile = Profile {
    name: "adlp",
    pci_id: 0x46a6,
    revision: 12,
    has_relocations: false,
    ..TIGER_LAKE
};

static PROFILES: &[Profile] = &[
    SKYLAKE,
    Profile {
        name: "skl-nosoftpin",
        pinning_error: Some(libc::EBUSY),
        ..SKYLAKE
    },
    APOLLO_LAKE,
    Profile {
        name: "glk",
        pci_id: 0x3185,
        revision: 3,
        subslices: &[0, 6, 6],
        ..APOLLO_LAKE
    },
    Profile {
        name: "kbl",
        pci_id: 0x5917,
        revision: 7,
        ..SKYLAKE
    },
    Profile {
        name: "cfl",
        pci_id: 0x3e91,
        revision: 0,
        subslices: &[8, 7, 8],
        ..SKYLAKE
    },
    ICE_LAKE,
    Profile {
        name: "ehl",
        pci_id: 0x4551,
        revision: 1,
        subslices: &[4; 4],
        has_long_atomics: false,
        address_bits: 36,
        ..ICE_LAKE
    },
    TIGER_LAKE,
    Profile {
        name: "rkl",
        pci_id: 0x4c8a,
        revision: 4,
        subslices: &[16, 16, 0, 0, 0, 0],
        ..ALDER_LAKE
    },
    ALDER_LAKE,
    Profile {
        name: "adls",
        pci_id: 0x4680,
        subslices: &[16, 16, 0, 0, 0, 0],
        ..ALDER_LAKE
    },
    Profile {
        name: "adln",
        pci_id: 0x46d1,
        revision: 0,
        subslices: &[12, 12, 0, 0, 0, 0],
        ..ALDER_LAKE
    },
    Profile {
        name: "adlp-nosoftpin",
        pinning_error: Some(libc::ENOSPC),
        ..ALDER_LAKE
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

/// The GPU behind a render node: `GANTRY_SIM` names the first, and `GANTRY_SIM_SECOND` any other.
pub fn at_node(minor: u32) -> Option<&'static Profile> {
    let name = match minor {
        128 => std::env::var("GANTRY_SIM").unwrap_or_default(),
        129 => std::env::var("GANTRY_SIM_SECOND").ok()?,
        _ => return None,
    };
    let found = PROFILES.iter().find(|profile| profile.name == name);
    Some(found.unwrap_or_else(|| fatal!("no profile is named '{name}'")))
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
    /// Another program wants the GPU all the time, so a batch must give way to it soon.
    Desktop,
    /// The kernel cannot reset one engine alone, and so keeps every context persistent.
    NoEngineReset,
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
        "desktop" => FaultKind::Desktop,
        "no-engine-reset" => FaultKind::NoEngineReset,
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
