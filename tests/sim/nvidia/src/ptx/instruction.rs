//! Instructions and their operands, and the meaning of a mnemonic such as `cvt.rzi.s32.f32`.

use std::cmp::Ordering;

pub struct Instruction {
    pub mnemonic: Box<str>,
    pub opcode: Opcode,
    pub guard: Option<Operand>,
    /// The destination comes first.
    pub operands: Vec<Operand>,
    pub ty: Type,
    /// The mnemonic's last type, which only `cvt` and `dp4a` have apart from `ty`.
    pub source_ty: Type,
    pub space: Space,
    pub rounding: Option<Rounding>,
    pub comparison: Option<Comparison>,
    /// The second operation, as in `atom.add` or `setp.lt.and`.
    pub combine: Option<Opcode>,
    flags: u32,
}

#[derive(Clone)]
pub enum Operand {
    Register(usize),
    Immediate(u64),
    Special(Special),
    /// The address of a variable in the function's frame.
    Frame(usize),
    Variable(usize),
    Function(usize),
    Label(usize),
    /// `[base+offset]`.
    Offset(Box<Operand>, u64),
    Not(Box<Operand>),
    /// A vector, a call's arguments, or the two results of `a|b`.
    List(Vec<Operand>),
    Sink,
}

impl Operand {
    /// The elements of a list, or else the operand alone.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::List(elements) => elements,
            single => std::slice::from_ref(single),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Special {
    ThreadId(usize),
    BlockSize(usize),
    BlockId(usize),
    GridSize(usize),
    Lane,
    Clock,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let (register, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|known| *known == axis);
        match register {
            "%tid" => axis.map(Self::ThreadId),
            "%ntid" => axis.map(Self::BlockSize),
            "%ctaid" => axis.map(Self::BlockId),
            "%nctaid" => axis.map(Self::GridSize),
            "%clock64" | "%globaltimer" => Some(Self::Clock),
            "%laneid" => Some(Self::Lane),
            _ => None,
        }
    }
}

/// Defines an enum whose variants are found by their words in PTX.
macro_rules! words {
    ($(#[$comment:meta])* $name:ident { $($variant:ident $(= $word:pat)?,)* }) => {
        $(#[$comment])*
        #[derive(Clone, Copy, PartialEq)]
        pub enum $name { $($variant,)* }

        impl $name {
            fn named(word: &str) -> Option<Self> {
                match word {
                    $($($word => Some(Self::$variant),)?)*
                    _ => None,
                }
            }
        }
    };
}

words! {
    Opcode {
        Unknown,
        // Integers, and some of them floats too.
        Add = "add", AddCarry = "addc", Subtract = "sub", SubtractBorrow = "subc",
        Multiply = "mul", MultiplyAdd = "mad" | "fma", Divide = "div", Remainder = "rem",
        Negate = "neg", Absolute = "abs", Min = "min", Max = "max",
        And = "and", Or = "or", Xor = "xor", Not = "not",
        ShiftLeft = "shl", ShiftRight = "shr", FunnelShift = "shf",
        CountOnes = "popc", LeadingZeros = "clz", Reverse = "brev",
        ExtractBits = "bfe", InsertBits = "bfi", Permute = "prmt", DotProduct = "dp4a",
        // Floats.
        Reciprocal = "rcp", Root = "sqrt", InverseRoot = "rsqrt", CopySign = "copysign",
        Exp2 = "ex2", Log2 = "lg2", Sin = "sin", Cos = "cos",
        // Any type.
        Move = "mov", Convert = "cvt", Compare = "setp", Select = "selp",
        // Memory.
        Load = "ld" | "ldu", Store = "st", Atomic = "atom", Reduce = "red",
        Texture = "tex", Exchange = "exch", CompareExchange = "cas",
        ConvertAddress = "cvta", IsInSpace = "isspacep", Fence = "fence" | "membar",
        // Control.
        Branch = "bra", BranchIndexed = "brx", Call = "call", Return = "ret", Exit = "exit",
        Trap = "trap", Barrier = "bar" | "barrier", AwaitEarlierKernel = "griddepcontrol",
        // Warps.
        ActiveMask = "activemask", Vote = "vote", Shuffle = "shfl",
    }
}

words! {
    /// Constant memory is global memory here.
    Space {
        Generic, Global = "global" | "const", Shared = "shared" | "shared::cta",
        Local = "local", Parameter = "param" | "param::entry" | "param::func",
    }
}

words! {
    Rounding {
        Nearest = "rn" | "rni", Zero = "rz" | "rzi", Down = "rm" | "rmi", Up = "rp" | "rpi",
    }
}

words! {
    Comparison {
        Equal = "eq" | "equ", Unequal = "ne" | "neu",
        Less = "lt" | "ltu" | "lo", LessOrEqual = "le" | "leu" | "ls",
        Greater = "gt" | "gtu" | "hi", GreaterOrEqual = "ge" | "geu" | "hs",
        Always = "num", Never = "nan",
    }
}

words! {
    Flag {
        High = "hi", Wide = "wide", SetsCarry = "cc", Saturates = "sat", Flushes = "ftz",
        NotNegative = "relu", KeepsNan = "NaN", Left = "l", Clamps = "clamp", ToSpace = "to",
        Volatile = "volatile" | "relaxed" | "acquire", Warp = "warp", Ballot = "ballot",
        Indexed = "idx",
        // The result is a whole number.
        Integral = "rni" | "rzi" | "rmi" | "rpi",
        // The comparison holds if an operand is a NaN.
        Unordered = "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" | "nan",
    }
}

/// Defaults, hints, and orders and scopes that every access here has anyway.
const IGNORED: [&str; 23] = [
    "2d", "r", "wrap", "approx", "full", "noftz", "uni", "sync", "aligned", "wait", "nc", "v2",
    "v4", "v8", "weak", "release", "acq_rel", "sc", "cta", "gpu", "gl", "sys", "cluster",
];

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
            Self::Always => true,
            Self::Never => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    /// Two elements share a register, as in `f16x2`.
    pub is_pair: bool,
}

impl Type {
    pub const fn unsigned(bits: u32) -> Self {
        Self {
            class: Class::Unsigned,
            bits,
            is_pair: false,
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        if word == "pred" {
            return Some(Self::unsigned(1));
        }
        let (class, bits) = word.trim_end_matches("x2").split_at_checked(1)?;
        let class = match class {
            "b" | "u" => Class::Unsigned,
            "s" => Class::Signed,
            "f" => Class::Float,
            _ => return None,
        };
        let bits = bits
            .parse()
            .ok()
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
        Some(Self {
            class,
            bits,
            is_pair: word.ends_with("x2"),
        })
    }

    pub fn bytes(self) -> usize {
        (self.bits.div_ceil(8) as usize) << u8::from(self.is_pair)
    }

    /// The low bits of `value`, extended as the type's sign asks.
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits;
        match self.class {
            Class::Signed => ((value << unused) as i64 >> unused) as u64,
            Class::Unsigned | Class::Float => value << unused >> unused,
        }
    }

    pub fn integer(self, value: u64) -> i128 {
        match self.class {
            Class::Signed => (self.extend(value) as i64).into(),
            Class::Unsigned | Class::Float => self.extend(value).into(),
        }
    }

    pub fn saturate(self, value: i128) -> i128 {
        match self.class {
            Class::Signed => value.clamp(-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            Class::Unsigned | Class::Float => value.clamp(0, (1 << self.bits) - 1),
        }
    }
}

impl Instruction {
    /// A mnemonic with any unknown word gets `Opcode::Unknown`, which stops only if it is run.
    pub fn decode(mnemonic: &str) -> Self {
        let mut words = mnemonic.split('.');
        let mut instruction = Self {
            mnemonic: mnemonic.into(),
            opcode: words
                .next()
                .and_then(Opcode::named)
                .unwrap_or(Opcode::Unknown),
            guard: None,
            operands: Vec::new(),
            ty: Type::unsigned(64),
            source_ty: Type::unsigned(64),
            space: Space::Generic,
            rounding: None,
            comparison: None,
            combine: None,
            flags: 0,
        };
        let mut types = Vec::new();
        for word in words {
            match Type::named(word) {
                Some(ty) => types.push(ty),
                None if instruction.take_modifier(word) => {}
                None => instruction.opcode = Opcode::Unknown,
            }
        }
        if let (Some(&first), Some(&last)) = (types.first(), types.last()) {
            (instruction.ty, instruction.source_ty) = (first, last);
        }
        instruction
    }

    /// Returns whether the word is known. It may have two meanings, as `hi` has.
    fn take_modifier(&mut self, word: &str) -> bool {
        let (space, rounding, flag) =
            (Space::named(word), Rounding::named(word), Flag::named(word));
        let (comparison, combine) = (Comparison::named(word), Opcode::named(word));
        self.space = space.unwrap_or(self.space);
        self.rounding = rounding.or(self.rounding);
        self.comparison = comparison.or(self.comparison);
        self.combine = combine.or(self.combine);
        self.flags |= flag.map_or(0, |flag| 1 << flag as u32);
        space.is_some()
            || rounding.is_some()
            || flag.is_some()
            || comparison.is_some()
            || combine.is_some()
            || IGNORED.contains(&word)
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u32 != 0
    }

    pub fn unknown(&self) -> ! {
        stop!("unknown instruction `{}`", self.mnemonic)
    }
}
