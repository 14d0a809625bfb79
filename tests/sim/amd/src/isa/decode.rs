//! From an instruction's bits, by way of its text, to what it does.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::operand::Operand;
use super::{Action, Halt, memory, packed, scalar, vector};
use crate::settings::PROCESSOR;

const LLVM: &str = concat!(env!("LLVM_SYS_221_PREFIX"), "/lib/libLLVM.so");

pub struct Instruction {
    pub text: String,
    pub size: u64,
    pub action: Action,
}

/// An instruction's text, taken apart.
pub struct Parts {
    /// Without the suffix that names its encoding.
    pub name: String,
    pub operands: Vec<Operand>,
    /// What follows the operands: `glc`, `offset:4`.
    modifiers: HashMap<String, String>,
}

impl Parts {
    fn new(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        let encodings = ["_e32", "_e64", "_sdwa"];
        let name = encodings
            .iter()
            .fold(name, |name, suffix| name.trim_end_matches(suffix))
            .to_owned();
        let (mut operands, mut modifiers) = (Vec::new(), HashMap::new());
        for word in rest
            .split(' ')
            .map(|word| word.trim_end_matches(','))
            .filter(|word| !word.is_empty())
        {
            match Operand::parse(word) {
                Some(operand) => operands.push(operand),
                None => {
                    let (key, value) = word.split_once([':', '(']).unwrap_or((word, ""));
                    modifiers.insert(key.to_owned(), value.to_owned());
                }
            }
        }
        // An instruction with a modifier that is not simulated must not run without it.
        let is_known = |key: &String| KNOWN_MODIFIERS.contains(&key.as_str());
        (modifiers.keys().all(is_known) || name == "s_waitcnt").then_some(Self {
            name,
            operands,
            modifiers,
        })
    }

    pub fn modifier(&self, key: &str) -> Option<&str> {
        self.modifiers.get(key).map(String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.modifiers.contains_key(key)
    }

    /// A numeric modifier, or 0.
    pub fn number(&self, key: &str) -> i64 {
        self.modifier(key)
            .and_then(super::operand::integer)
            .unwrap_or(0)
    }

    /// A modifier such as `op_sel:[0,1]`, with `default` for each flag that it lacks.
    pub fn flags(&self, key: &str, default: bool) -> [bool; 4] {
        let mut given = self.modifier(key).unwrap_or_default().matches(['0', '1']);
        [(); 4].map(|()| given.next().map_or(default, |flag| flag == "1"))
    }
}

const KNOWN_MODIFIERS: &[&str] = &[
    "clamp",
    "div",
    "dst_sel",
    "dst_unused",
    "glc",
    "gpr_idx",
    "mul",
    "neg_hi",
    "neg_lo",
    "nt",
    "offen",
    "offset",
    "offset0",
    "offset1",
    "op_sel",
    "op_sel_hi",
    "sc0",
    "sc1",
    "slc",
    "src0_sel",
    "src1_sel",
];

/// Remembers instructions by their bits, so that reusing an address for new code is harmless.
#[derive(Default)]
pub struct Decoder(FxHashMap<u64, Instruction>);

impl Decoder {
    pub fn decode(&mut self, bits: u64) -> Result<&Instruction, Halt> {
        let slot = match self.0.entry(bits) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        let (text, size) = DISASSEMBLER.lock().unwrap().disassemble(bits);
        let families = [
            memory::compile,
            scalar::compile,
            packed::compile,
            vector::compile,
        ];
        let action =
            Parts::new(&text).and_then(|parts| families.iter().find_map(|family| family(&parts)));
        let action = action
            .ok_or_else(|| Halt::Invalid(format!("unknown instruction `{text}` ({bits:#018x})")))?;
        Ok(slot.insert(Instruction { text, size, action }))
    }
}

type Create =
    unsafe extern "C" fn(*const c_char, *const c_char, usize, c_int, usize, usize) -> usize;
type Disassemble = unsafe extern "C" fn(usize, *const u8, u64, u64, *mut u8, usize) -> usize;

struct Disassembler {
    context: usize,
    function: Disassemble,
}

static DISASSEMBLER: LazyLock<Mutex<Disassembler>> = LazyLock::new(|| match Disassembler::load() {
    Ok(disassembler) => Mutex::new(disassembler),
    Err(error) => stop!("cannot load LLVM's disassembler: {error}"),
});

impl Disassembler {
    fn load() -> Result<Self, Box<dyn std::error::Error>> {
        let processor = CString::new(*PROCESSOR)?;
        // SAFETY: these are LLVM's C functions with their types, and the library is never closed.
        unsafe {
            let llvm = Box::leak(Box::new(libloading::Library::new(LLVM)?));
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                llvm.get::<unsafe extern "C" fn()>(
                    format!("LLVMInitializeAMDGPU{part}").as_bytes(),
                )?();
            }
            let create = llvm.get::<Create>(b"LLVMCreateDisasmCPU")?;
            Ok(Self {
                context: create(
                    c"amdgcn-amd-amdhsa".as_ptr(),
                    processor.as_ptr(),
                    0,
                    0,
                    0,
                    0,
                ),
                function: *llvm.get(b"LLVMDisasmInstruction")?,
            })
        }
    }

    /// The text is empty if the bits are no instruction.
    fn disassemble(&mut self, bits: u64) -> (String, u64) {
        let (bytes, mut text) = (bits.to_le_bytes(), [0; 256]);
        // SAFETY: both buffers are given with their sizes.
        let size = unsafe {
            (self.function)(
                self.context,
                bytes.as_ptr(),
                8,
                0,
                text.as_mut_ptr(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        (text.to_string_lossy().trim().to_owned(), size as u64)
    }
}
