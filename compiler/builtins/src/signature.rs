//! The mangled names of OpenCL C's overloaded functions. The build script shares this file.

/// A function's name and the types of its parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Void,
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Atomic(Scalar),
    /// An enumeration or an opaque type: `memory_order`, `ocl_image2d_ro`.
    Named(String),
    Pointer(Box<Pointee>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointee {
    /// In `spir64` numbering.
    pub address_space: u32,
    pub is_volatile: bool,
    pub is_const: bool,
    pub ty: Parameter,
}

/// What a later parameter can refer back to.
#[derive(Clone, PartialEq)]
enum Substitution {
    Type(Parameter),
    Qualified(Pointee),
}

const CODES: [(Scalar, &str); 13] = [
    (Scalar::Void, "v"),
    (Scalar::Bool, "b"),
    (Scalar::Char, "c"),
    (Scalar::UChar, "h"),
    (Scalar::Short, "s"),
    (Scalar::UShort, "t"),
    (Scalar::Int, "i"),
    (Scalar::UInt, "j"),
    (Scalar::Long, "l"),
    (Scalar::ULong, "m"),
    (Scalar::Half, "Dh"),
    (Scalar::Float, "f"),
    (Scalar::Double, "d"),
];

/// Functions on vectors that do not treat each lane as their scalar overload would.
const WHOLE_VECTOR: &[&str] = &[
    "all",
    "any",
    "distance",
    "dot",
    "fast_distance",
    "fast_length",
    "fast_normalize",
    "length",
    "normalize",
    "select",
];

impl Signature {
    pub fn demangle(symbol: &str) -> Option<Self> {
        let mut reader = Reader {
            rest: symbol.strip_prefix("_Z")?,
            seen: Vec::new(),
        };
        let name = reader.name()?;
        let mut parameters = Vec::new();
        while !reader.rest.is_empty() {
            parameters.push(reader.parameter()?);
        }
        parameters.retain(|parameter| *parameter != Parameter::Scalar(Scalar::Void));
        Some(Self { name, parameters })
    }

    pub fn mangle(&self) -> String {
        let mut writer = Writer {
            text: format!("_Z{}{}", self.name.len(), self.name),
            seen: Vec::new(),
        };
        for parameter in &self.parameters {
            writer.parameter(parameter);
        }
        if self.parameters.is_empty() {
            writer.text.push('v');
        }
        writer.text
    }

    /// The overload that this one can be built from: the one for a single lane, which returns any
    /// second result through a private pointer.
    pub fn scalar_form(&self) -> Option<Self> {
        let moves_memory = ["vload", "vstore", "async_", "atom", "prefetch", "wait_"];
        if WHOLE_VECTOR.contains(&self.name.as_str())
            || moves_memory
                .iter()
                .any(|start| self.name.starts_with(start))
        {
            return None;
        }
        let name = if self.name.starts_with("convert_") {
            self.name.replace(|each: char| each.is_ascii_digit(), "")
        } else {
            self.name.clone()
        };
        let parameters = self.parameters.iter().map(Parameter::scalar_form).collect();
        Some(Self { name, parameters }).filter(|scalar| scalar != self)
    }
}

impl Parameter {
    pub fn pointer(address_space: u32, ty: Self) -> Self {
        Self::Pointer(Box::new(Pointee {
            address_space,
            is_volatile: false,
            is_const: false,
            ty,
        }))
    }

    fn scalar_form(&self) -> Self {
        match self {
            Self::Vector(scalar, _) => Self::Scalar(*scalar),
            Self::Pointer(pointee) => Self::pointer(0, pointee.ty.scalar_form()),
            other => other.clone(),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    seen: Vec<Substitution>,
}

impl Reader<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let length = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok()
    }

    fn name(&mut self) -> Option<String> {
        let length = self.number()? as usize;
        let (name, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(name.to_owned())
    }

    fn scalar(&mut self) -> Option<Scalar> {
        let found = CODES.iter().find(|(_, code)| self.eat(code));
        found.map(|&(scalar, _)| scalar)
    }

    fn substitution(&mut self) -> Option<Substitution> {
        let (digits, rest) = self.rest.strip_prefix('S')?.split_once('_')?;
        let index = match digits {
            "" => 0,
            _ => usize::from_str_radix(digits, 36).ok()?.checked_add(1)?,
        };
        self.rest = rest;
        self.seen.get(index).cloned()
    }

    fn parameter(&mut self) -> Option<Parameter> {
        if self.rest.starts_with('S') {
            return match self.substitution()? {
                Substitution::Type(parameter) => Some(parameter),
                Substitution::Qualified(_) => None,
            };
        }
        let parameter = if self.eat("Dv") {
            let lanes = self.number()?;
            self.eat("_");
            Parameter::Vector(self.scalar()?, lanes)
        } else if self.eat("U7_Atomic") {
            Parameter::Atomic(self.scalar()?)
        } else if self.eat("P") {
            Parameter::Pointer(Box::new(self.pointee()?))
        } else if let Some(scalar) = self.scalar() {
            return Some(Parameter::Scalar(scalar));
        } else {
            Parameter::Named(self.name()?)
        };
        self.seen.push(Substitution::Type(parameter.clone()));
        Some(parameter)
    }

    fn pointee(&mut self) -> Option<Pointee> {
        let address_space = match self.rest.strip_prefix("U3AS") {
            Some(rest) => {
                let (digit, rest) = rest.split_at_checked(1)?;
                self.rest = rest;
                digit.parse().ok()?
            }
            None => 0,
        };
        let pointee = Pointee {
            address_space,
            is_volatile: self.eat("V"),
            is_const: self.eat("K"),
            ty: self.parameter()?,
        };
        // The private address space is not spelled, yet it counts as a qualifier.
        self.seen.push(Substitution::Qualified(pointee.clone()));
        Some(pointee)
    }
}

struct Writer {
    text: String,
    seen: Vec<Substitution>,
}

impl Writer {
    fn scalar(&mut self, scalar: Scalar) {
        let codes = CODES.iter().filter(|&&(known, _)| known == scalar);
        self.text.extend(codes.map(|&(_, code)| code));
    }

    /// Refers back to `entry`, or spells it out and remembers it.
    fn substitutable(&mut self, entry: Substitution, spell: impl FnOnce(&mut Self)) {
        match self.seen.iter().position(|seen| *seen == entry) {
            Some(0) => self.text += "S_",
            // No built-in function has the 17 entries at which base 16 and base 36 part.
            Some(index) => self.text += &format!("S{:X}_", index - 1),
            None => {
                spell(self);
                self.seen.push(entry);
            }
        }
    }

    fn parameter(&mut self, parameter: &Parameter) {
        let entry = Substitution::Type(parameter.clone());
        match parameter {
            Parameter::Scalar(scalar) => self.scalar(*scalar),
            Parameter::Vector(scalar, lanes) => self.substitutable(entry, |writer| {
                writer.text += &format!("Dv{lanes}_");
                writer.scalar(*scalar);
            }),
            Parameter::Atomic(scalar) => self.substitutable(entry, |writer| {
                writer.text += "U7_Atomic";
                writer.scalar(*scalar);
            }),
            Parameter::Named(name) => self.substitutable(entry, |writer| {
                writer.text += &format!("{}{name}", name.len());
            }),
            Parameter::Pointer(pointee) => self.substitutable(entry, |writer| {
                writer.text.push('P');
                writer.pointee(pointee);
            }),
        }
    }

    fn pointee(&mut self, pointee: &Pointee) {
        self.substitutable(Substitution::Qualified(pointee.clone()), |writer| {
            if pointee.address_space != 0 {
                writer.text += &format!("U3AS{}", pointee.address_space);
            }
            writer.text.extend(pointee.is_volatile.then_some('V'));
            writer.text.extend(pointee.is_const.then_some('K'));
            writer.parameter(&pointee.ty);
        });
    }
}
