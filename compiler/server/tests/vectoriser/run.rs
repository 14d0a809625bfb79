//! Compiles a kernel with the compiler's command line, and runs it on the calling thread.

use gantry_abi::{GantryGrid, GantryGroupRun, GantryObjectKernel};
use gantry_loader::Object;
use std::process::Command;

use crate::processor;

fn page() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Memory that ends at an inaccessible page, and starts at one if its size is whole pages.
pub struct Fenced {
    mapping: *mut u8,
    mapped: usize,
    size: usize,
}

impl Fenced {
    pub fn zeroed(size: usize) -> Self {
        let usable = size.next_multiple_of(page());
        let mapped = usable + 2 * page();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the mapping is new.
        let mapping = unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert!(usable == 0 || libc::mprotect(mapping.add(page()), usable, access) == 0);
            mapping.cast()
        };
        Self {
            mapping,
            mapped,
            size,
        }
    }

    pub fn new(contents: &[u8]) -> Self {
        let fenced = Self::zeroed(contents.len());
        // SAFETY: the memory is new, and of this size.
        unsafe { fenced.start().copy_from(contents.as_ptr(), contents.len()) };
        fenced
    }

    pub fn start(&self) -> *mut u8 {
        self.mapping.wrapping_add(self.mapped - page() - self.size)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these bytes are mapped, and no test runs a kernel while it looks at them.
        unsafe { std::slice::from_raw_parts(self.start(), self.size) }
    }

    pub fn words(&self) -> Vec<u32> {
        self.bytes()
            .chunks(4)
            .map(|word| u32::from_le_bytes(word.try_into().unwrap()))
            .collect()
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub architecture: &'static str,
    pub features: &'static str,
    pub options: &'static str,
}

/// One lane and no optimisation.
pub const ORACLE: Build = Build {
    architecture: gantry_os::processor::ARCHITECTURE,
    features: "lanes=1",
    options: "-cl-opt-disable",
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Launch {
    pub global: [u64; 3],
    pub local: [u32; 3],
    pub offset: [u64; 3],
}

impl Launch {
    /// All that `--assume` may say of the grid, for a kernel that sees its groups.
    fn assumptions(&self) -> Vec<&'static str> {
        let is_small = (0..3).all(|axis| self.offset[axis] + self.global[axis] < 1 << 31);
        let widths = self.global[0] | u64::from(self.local[0]);
        let facts = [
            ("small", is_small),
            ("flat-y", self.local[1] == 1),
            ("flat-z", self.local[2] == 1),
            ("rows=4", widths.is_multiple_of(4)),
            ("rows=8", widths.is_multiple_of(8)),
            ("rows=16", widths.is_multiple_of(16)),
        ];
        Vec::from_iter(
            facts
                .into_iter()
                .filter_map(|(word, holds)| holds.then_some(word)),
        )
    }
}

/// One group of that size.
impl From<[u32; 3]> for Launch {
    fn from(local: [u32; 3]) -> Self {
        Self {
            global: local.map(u64::from),
            local,
            offset: [0; 3],
        }
    }
}

/// A kernel named `run`.
pub struct Kernel {
    _object: Object,
    pub image: Vec<u8>,
    pub description: GantryObjectKernel,
    pub remark: String,
    /// As `--specialise` has it, such as `4y`.
    way: &'static str,
}

impl Kernel {
    pub fn compile(source: &str, build: Build) -> Self {
        let built = Self::build(source, build, &[]);
        built.unwrap_or_else(|log| panic!("{source}\n{build:?}: {log}"))
    }

    /// A version for the groups of `launch`. With `numbers`, it assumes what holds for its ids, separate
    /// buffers, and these values of the `int`s that follow the first three arguments.
    pub fn specialise(
        source: &str,
        build: Build,
        launch: impl Into<Launch>,
        way: &'static str,
        numbers: &[i32],
    ) -> Result<Self, String> {
        let launch = launch.into();
        let [x, y, z] = launch.local;
        let known = (numbers.iter().zip(3..)).map(|(value, index)| format!(",{index}={value}"));
        let shape = format!("{x},{y},{z},{way}");
        let assumed =
            [launch.assumptions(), vec!["separate"]].concat().join(",") + &String::from_iter(known);
        let mut arguments = vec!["--specialise", &shape];
        if !numbers.is_empty() {
            arguments.extend(["--assume", &assumed]);
        }
        let kernel = Self::build(source, build, &arguments)?;
        Ok(Self { way, ..kernel })
    }

    /// A version for any groups, whose vectors run where those of `launch` have room.
    pub fn with_lanes(source: &str, build: Build, lanes: u32, launch: Launch) -> Self {
        let (lanes, axis) = (
            lanes.to_string(),
            if launch.local[0] == 1 { "1" } else { "0" },
        );
        let mut arguments = vec!["--specialise", "any", "--lanes", &lanes, "--axis", axis];
        let assumed = launch.assumptions().join(",");
        if !assumed.is_empty() {
            arguments.extend(["--assume", &assumed]);
        }
        let build = Build {
            features: "",
            ..build
        };
        let built = Self::build(source, build, &arguments);
        built.unwrap_or_else(|log| panic!("{source}\n{build:?}: {log}"))
    }

    /// What the first launch gets, if that is `launch` and counts as one of few work-items or not.
    pub fn baseline(source: &str, build: Build, launch: Launch, is_few: bool) -> Self {
        let mut assumed = launch.assumptions();
        assumed.push(if is_few { "few" } else { "separate" });
        let assumed = assumed.join(",");
        let arguments = ["--specialise", "any", "--quick", "--assume", &assumed];
        let built = Self::build(source, build, &arguments);
        built.unwrap_or_else(|log| panic!("{source}\n{build:?}: {log}"))
    }

    pub fn build(source: &str, build: Build, arguments: &[&str]) -> Result<Self, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), source).unwrap();
        let features = format!("{}{}", build.features, processor::lacking_features());
        let output = Command::new(env!("CARGO_BIN_EXE_gantry-compiler"))
            .args(["--target", build.architecture, "--features", &features])
            .args(["--options", &format!("-w {}", build.options)])
            .args(arguments)
            .arg(file.path())
            .output()
            .unwrap();
        let remark = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            return Err(format!("{}\n{remark}", output.status));
        }
        let object = Object::load(&output.stdout).unwrap();
        let symbol = object.symbol("__gantry_kernel_run").unwrap();
        // SAFETY: the image format gives this symbol that type.
        let description = unsafe { *(symbol.address as *const GantryObjectKernel) };
        Ok(Self {
            _object: object,
            image: output.stdout,
            description,
            remark,
            way: "1x",
        })
    }

    pub fn has_vector_forms(&self) -> bool {
        String::from_utf8_lossy(&self.image).contains("__gantry_lanes_")
    }

    /// What to launch so that the kernel sees `launch`.
    fn launched(&self, mut launch: Launch) -> Launch {
        if self.way == "swap" {
            launch.global.swap(0, 1);
            launch.local.swap(0, 1);
            launch.offset.swap(0, 1);
            return launch;
        }
        let (items, axis) = self.way.split_at(1);
        let (items, axis): (u32, _) = (items.parse().unwrap(), "xyz".find(axis).unwrap());
        launch.global[axis] /= u64::from(items);
        launch.local[axis] = launch.local[axis].div_ceil(items);
        launch
    }

    /// Makes later runs take the scalar entry. Returns false if there is none.
    pub fn take_scalar_entry(&mut self) -> bool {
        let scalar = self.description.scalar_entry.take();
        self.description.entry = scalar.or(self.description.entry);
        scalar.is_some()
    }

    /// Runs the kernel, whose parameters are `buffers` and then the `int`s `numbers`.
    pub fn run(&self, launch: Launch, buffers: &[&Fenced], numbers: &[i32]) {
        let mut block: Vec<u8> = buffers
            .iter()
            .flat_map(|buffer| (buffer.start() as u64).to_le_bytes())
            .collect();
        block.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        block.resize(block.len().next_multiple_of(128), 0);
        let block = Fenced::new(&block);

        let (kernel, launch) = (&self.description, self.launched(launch));
        let [x, y, z] = launch.local.map(u64::from);
        let items = x.next_multiple_of(kernel.lanes.into()) * y * z;
        let bytes = (kernel.group_bytes + kernel.item_bytes * items).next_multiple_of(128);
        let workspace = Fenced::new(&vec![0xA5; bytes as usize]);
        let grid = GantryGrid {
            global_offset: launch.offset,
            global_size: launch.global,
            group_count: [0, 1, 2]
                .map(|axis| launch.global[axis].div_ceil(launch.local[axis].into())),
            local_size: launch.local,
            dimensions: 3,
            ..GantryGrid::default()
        };
        for z in 0..grid.group_count[2] {
            for y in 0..grid.group_count[1] {
                let groups = GantryGroupRun {
                    first: [0, y, z],
                    count: grid.group_count[0],
                };
                // SAFETY: the arguments follow the image format, and the tests' kernels stay in bounds.
                unsafe {
                    kernel.entry.unwrap()(
                        block.start(),
                        &grid,
                        &groups,
                        std::ptr::null_mut(),
                        workspace.start(),
                    )
                };
            }
        }
    }
}
