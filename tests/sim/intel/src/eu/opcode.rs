//! The instructions and conditions that are simulated, by their names in the disassembly.

macro_rules! named {
    ($type:ident { $($variant:ident = $name:literal),* $(,)? }) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum $type { $($variant),* }

        impl $type {
            pub fn parse(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

named!(Opcode {
    Nop = "nop", Wait = "wait", Send = "send", SplitSend = "sends",
    Synchronise = "sync",

    If = "if", Else = "else", EndIf = "endif", While = "while", Break = "break", Continue = "cont",
    Goto = "goto", Join = "join", Jump = "jmpi", Call = "call", Return = "ret",

    Move = "mov", MoveIndexed = "movi", MoveScattered = "smov", Select = "sel",
    CompareAndSelect = "csel", Compare = "cmp",

    Add = "add", AddWithCarry = "addc", SubtractWithBorrow = "subb", Average = "avg",
    Multiply = "mul", MultiplyHigh = "mach", MultiplyAdd = "mad", MultiplyAccumulate = "mac",
    RefineQuotient = "madm", Quotient = "math.iqot", Remainder = "math.irem",
    DotProduct = "dp4a",

    And = "and", Or = "or", Xor = "xor", Not = "not", ShiftLeft = "shl", ShiftRight = "shr",
    ShiftRightSigned = "asr", RotateLeft = "rol", RotateRight = "ror",
    LeadingZeros = "lzd", CountBits = "cbit", ReverseBits = "bfrev",
    FirstBitFromLow = "fbl", FirstBitFromHigh = "fbh", ExtractField = "bfe", FieldMask = "bfi1",
    InsertField = "bfi2",

    Fraction = "frc", RoundDown = "rndd", RoundUp = "rndu", RoundToZero = "rndz",
    RoundToEven = "rnde", Divide = "math.fdiv", StartDivision = "math.invm", Root = "math.sqt",
    StartRoot = "math.rsqtm", Inverse = "math.inv", InverseRoot = "math.rsqt", Exp2 = "math.exp",
    Log2 = "math.log", Power = "math.pow", Sine = "math.sin", Cosine = "math.cos",
});

named!(Condition {
    Equal = "eq", NotEqual = "ne", Less = "lt", Greater = "gt", LessOrEqual = "le",
    GreaterOrEqual = "ge", Unordered = "un", EarlyOut = "eo",
});

impl Opcode {
    pub fn is_branch(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            If | Else | EndIf | While | Break | Continue | Goto | Join | Jump | Call | Return
        )
    }

    /// These run in a unit of their own.
    pub fn is_math(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Quotient
                | Remainder
                | Divide
                | StartDivision
                | Root
                | StartRoot
                | Inverse
                | InverseRoot
                | Exp2
                | Log2
                | Power
                | Sine
                | Cosine
        )
    }

    /// These have an encoding of their own, whose regions are written differently.
    pub fn has_three_sources(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            MultiplyAdd
                | DotProduct
                | RefineQuotient
                | CompareAndSelect
                | ExtractField
                | InsertField
        )
    }
}
