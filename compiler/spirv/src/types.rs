//! A module's types, and how LLVM and OpenCL C spell them.

use std::fmt;
use std::rc::Rc;

use gantry_builtins::signature::{Parameter, Scalar};
use gantry_llvm::Result;
use rspirv::spirv::{Decoration, Dim, Op, StorageClass};

use crate::instruction::{Id, Instruction};
use crate::program::Program;

/// Keeps recursion over nested arrays within the stack.
const MAX_ARRAY_DEPTH: usize = 256;
/// The widest integer that every back end has.
const MAX_INTEGER_BITS: u32 = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// One bit for a boolean.
    Int(u32),
    Float(u32),
    Vector(Rc<Type>, u32),
    Array(Rc<Type>, u64),
    Struct(Id, Rc<[Type]>),
    /// The pointee is an id, because it may be defined later.
    Pointer {
        space: u32,
        pointee: Id,
    },
    Image(Image),
    Sampler,
    Event,
    /// A function, a sampled image or an opaque struct: never the type of an LLVM value.
    Abstract,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub dim: Dim,
    pub is_array: bool,
    /// 0 to read, 1 to write, 2 for both.
    pub access: usize,
}

pub const BOOL: Type = Type::Int(1);
pub const INT: Type = Type::Int(32);
pub const LONG: Type = Type::Int(64);

/// `spir64`'s number for a storage class. Built-in variables are copied to private memory.
pub fn address_space(class: u32) -> Result<u32> {
    Ok(match StorageClass::from_u32(class) {
        Some(StorageClass::Function | StorageClass::Input | StorageClass::CodeSectionINTEL) => 0,
        // The last two are hints about where shared memory lies.
        Some(
            StorageClass::CrossWorkgroup
            | StorageClass::DeviceOnlyALTERA
            | StorageClass::HostOnlyALTERA,
        ) => 1,
        Some(StorageClass::UniformConstant) => 2,
        Some(StorageClass::Workgroup) => 3,
        Some(StorageClass::Generic) => 4,
        Some(other) => refuse!("the device does not support the storage class {other:?}"),
        None => refuse!("the storage class {class} is unknown"),
    })
}

impl Program<'_> {
    /// Returns whether the instruction declares a type.
    pub fn take_type(&mut self, instruction: &Instruction<'_>) -> Result<bool> {
        let word = |index| instruction.word(index);
        let ty = match instruction.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => BOOL,
            Op::TypeInt if matches!(word(0)?, 1..=MAX_INTEGER_BITS) => Type::Int(word(0)?),
            Op::TypeFloat if matches!(instruction.operands, [16 | 32 | 64]) => {
                Type::Float(word(0)?)
            }
            Op::TypeFloat if instruction.operands.len() > 1 => {
                refuse!("the device has no floating-point encoding but IEEE 754's")
            }
            Op::TypeInt | Op::TypeFloat => refuse!("no such type has {} bits", word(0)?),
            Op::TypeVector => match (self.ty(word(0)?)?, word(1)?) {
                (element @ (Type::Int(_) | Type::Float(_)), lanes @ (2..=4 | 8 | 16)) => {
                    element.vector(lanes)
                }
                (element, lanes) => refuse!("there is no vector of {lanes} x {element}"),
            },
            Op::TypeArray => self.array_type(word(0)?, word(1)?)?,
            Op::TypeStruct => self.struct_type(instruction)?,
            Op::TypePointer if self.with_packed_vectors.contains(&word(1)?) => {
                refuse!("the device keeps no vector of odd-width integers in memory")
            }
            Op::TypePointer => Type::Pointer {
                space: address_space(word(0)?)?,
                pointee: word(1)?,
            },
            Op::TypeForwardPointer => {
                let space = address_space(word(1)?)?;
                self.types
                    .insert(word(0)?, Type::Pointer { space, pointee: 0 });
                return Ok(true);
            }
            Op::TypeImage => Type::Image(Image::new(instruction)?),
            Op::TypeSampler => Type::Sampler,
            Op::TypeEvent => Type::Event,
            Op::TypeFunction | Op::TypeSampledImage | Op::TypeOpaque => Type::Abstract,
            _ => return Ok(false),
        };
        let is_packed = match &ty {
            Type::Vector(element, _) => ty.has_odd_width() && **element != BOOL,
            Type::Array(..) | Type::Struct(..) => {
                (instruction.operands.iter()).any(|part| self.with_packed_vectors.contains(part))
            }
            _ => false,
        };
        if is_packed {
            self.with_packed_vectors.insert(instruction.id);
        }
        self.types.insert(instruction.id, ty);
        Ok(true)
    }

    fn array_type(&self, element: Id, length: Id) -> Result<Type> {
        let element = self.ty(element)?;
        let nested = std::iter::successors(Some(&element), |ty| match ty {
            Type::Array(inner, _) => Some(inner),
            _ => None,
        });
        if nested.count() > MAX_ARRAY_DEPTH {
            refuse!("arrays nest more than {MAX_ARRAY_DEPTH} deep");
        }
        Ok(Type::Array(Rc::new(element), self.integer(length)?))
    }

    fn struct_type(&mut self, instruction: &Instruction<'_>) -> Result<Type> {
        let fields = instruction.operands.iter().map(|&field| self.ty(field));
        let fields: Rc<[Type]> = fields.collect::<Result<_>>()?;
        let body = self.braces(instruction.id, &list(fields.iter()));
        self.emit(format!("%struct.{} = type {body}", instruction.id));
        Ok(Type::Struct(instruction.id, fields))
    }

    /// Encloses the fields of a struct type or constant.
    pub fn braces(&self, structure: Id, fields: &str) -> String {
        if self.annotations.has(structure, Decoration::CPacked) {
            format!("<{{ {fields} }}>")
        } else {
            format!("{{ {fields} }}")
        }
    }

    pub fn ty(&self, id: Id) -> Result<Type> {
        match self.types.get(&id) {
            Some(ty) => Ok(ty.clone()),
            None => refuse!("%{id} is no type"),
        }
    }

    pub fn pointee(&self, pointer: &Type) -> Result<Type> {
        match pointer {
            Type::Pointer { pointee, .. } => self.ty(*pointee),
            other => refuse!("{other} is no pointer"),
        }
    }

    /// The type of a built-in function's parameter. SPIR-V's integers have no sign of their own.
    pub fn parameter(&self, ty: &Type, signed: bool) -> Result<Parameter> {
        Ok(match ty {
            Type::Vector(element, lanes) => Parameter::Vector(element.scalar_name(signed)?, *lanes),
            Type::Pointer { space, .. } => match self.pointee(ty)? {
                Type::Pointer { .. } => {
                    refuse!("no built-in function takes a pointer to a pointer")
                }
                pointee => Parameter::pointer(*space, self.parameter(&pointee, signed)?),
            },
            Type::Image(image) => Parameter::Named(format!(
                "ocl_{}_{}",
                image.kind(),
                ["ro", "wo", "rw"][image.access]
            )),
            Type::Sampler => Parameter::Named("ocl_sampler".into()),
            Type::Event => Parameter::Named("ocl_event".into()),
            scalar => Parameter::Scalar(scalar.scalar_name(signed)?),
        })
    }
}

impl Image {
    fn new(instruction: &Instruction<'_>) -> Result<Self> {
        let dim = Dim::from_u32(instruction.word(1)?);
        let Some(dim @ (Dim::Dim1D | Dim::Dim2D | Dim::Dim3D | Dim::DimBuffer)) = dim else {
            refuse!("this kind of image is not for kernels");
        };
        if instruction.word(2)? == 1 || instruction.word(4)? == 1 {
            refuse!("the device has no depth or multisampled images");
        }
        Ok(Self {
            dim,
            is_array: instruction.word(3)? == 1,
            access: instruction.word(7).unwrap_or(0).min(2) as usize,
        })
    }

    /// Its name in OpenCL C, without `_t`.
    pub fn kind(&self) -> String {
        let shape = match self.dim {
            Dim::Dim1D => "1d",
            Dim::Dim2D => "2d",
            Dim::Dim3D => "3d",
            _ => "1d_buffer",
        };
        format!("image{shape}{}", if self.is_array { "_array" } else { "" })
    }
}

impl Type {
    pub fn vector(self, lanes: u32) -> Self {
        Self::Vector(Rc::new(self), lanes)
    }

    /// The element of a vector, or else the type itself.
    pub fn scalar(&self) -> &Self {
        match self {
            Self::Vector(element, _) => element,
            other => other,
        }
    }

    pub fn lanes(&self) -> u32 {
        match self {
            Self::Vector(_, lanes) => *lanes,
            _ => 1,
        }
    }

    /// The type with this one's lanes, of `element`.
    pub fn shaped(&self, element: Self) -> Self {
        match self {
            Self::Vector(_, lanes) => element.vector(*lanes),
            _ => element,
        }
    }

    /// The width of a number or a lane; 64 for a pointer.
    pub fn bits(&self) -> u32 {
        match self.scalar() {
            Self::Int(bits) | Self::Float(bits) => *bits,
            _ => 64,
        }
    }

    /// Whether it is an integer, or a vector of them, that OpenCL C has no type for.
    pub fn has_odd_width(&self) -> bool {
        matches!(self.scalar(), Self::Int(bits) if ![8, 16, 32, 64].contains(bits))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer { .. })
    }

    /// The type of a composite's part.
    pub fn member(&self, index: u64) -> Result<Self> {
        match self {
            Self::Vector(element, _) | Self::Array(element, _) => Ok((**element).clone()),
            Self::Struct(_, fields) if index < fields.len() as u64 => {
                Ok(fields[index as usize].clone())
            }
            other => refuse!("{other} has no member {index}"),
        }
    }

    fn scalar_name(&self, signed: bool) -> Result<Scalar> {
        let by_sign = |with, without| if signed { with } else { without };
        Ok(match self {
            Self::Int(8) => by_sign(Scalar::Char, Scalar::UChar),
            Self::Int(16) => by_sign(Scalar::Short, Scalar::UShort),
            Self::Int(32) => by_sign(Scalar::Int, Scalar::UInt),
            Self::Int(64) => by_sign(Scalar::Long, Scalar::ULong),
            Self::Float(16) => Scalar::Half,
            Self::Float(32) => Scalar::Float,
            Self::Float(_) => Scalar::Double,
            other => refuse!("{other} is no number"),
        })
    }

    /// OpenCL C's name for a number or a vector: `uint4`.
    pub fn source_name(&self, signed: bool) -> Result<String> {
        let scalar = format!("{:?}", self.scalar().scalar_name(signed)?).to_lowercase();
        Ok(scalar + &self.width_suffix())
    }

    /// What ends the name of a vector, or of a function on it.
    pub fn width_suffix(&self) -> String {
        match self {
            Self::Vector(_, lanes) => lanes.to_string(),
            _ => String::new(),
        }
    }
}

/// LLVM's spelling.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => write!(out, "void"),
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(16) => write!(out, "half"),
            Self::Float(32) => write!(out, "float"),
            Self::Float(_) => write!(out, "double"),
            Self::Vector(element, lanes) => write!(out, "<{lanes} x {element}>"),
            Self::Array(element, length) => write!(out, "[{length} x {element}]"),
            Self::Struct(id, _) => write!(out, "%struct.{id}"),
            Self::Pointer { space, .. } => write!(out, "ptr addrspace({space})"),
            Self::Image(image) => {
                let (dim, array, access) =
                    (image.dim as u32, u32::from(image.is_array), image.access);
                write!(
                    out,
                    "target(\"spirv.Image\", void, {dim}, 0, {array}, 0, 0, 0, {access})"
                )
            }
            Self::Sampler => write!(out, "target(\"spirv.Sampler\")"),
            Self::Event => write!(out, "target(\"spirv.Event\")"),
            Self::Abstract => write!(out, "{{}}"),
        }
    }
}

pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
