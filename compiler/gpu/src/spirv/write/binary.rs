//! The words of a SPIR-V module, and the types and constants that its kernels share.

use std::collections::{BTreeSet, HashMap};

use gantry_portable::space;
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER,
    MemoryModel, Op, SourceLanguage, StorageClass,
};

use super::part::Scalar;

pub type Id = u32;

const VERSION_1_0: u32 = 0x0001_0000;
const VERSION_1_3: u32 = 0x0001_0300;
const OPENCL_C_2_0: u32 = 200_000;
/// The id of the `OpenCL.std` instructions.
pub const OPENCL_STD: Id = 1;

pub fn put(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

fn text(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    let (words, _) = bytes.as_chunks();
    words.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

pub fn storage_class(address_space: u32) -> StorageClass {
    match address_space {
        space::PRIVATE => StorageClass::Function,
        space::CONSTANT => StorageClass::UniformConstant,
        space::LOCAL => StorageClass::Workgroup,
        space::GENERIC => StorageClass::Generic,
        _ => StorageClass::CrossWorkgroup,
    }
}

#[derive(Default)]
pub struct Binary {
    last_id: Id,
    known: HashMap<(Op, Vec<u32>), Id>,
    built_ins: Vec<(BuiltIn, Id)>,
    capabilities: BTreeSet<Capability>,
    entry_points: Vec<u32>,
    execution_modes: Vec<u32>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    pub functions: Vec<u32>,
}

impl Binary {
    pub fn new() -> Self {
        let always = [
            Capability::Addresses,
            Capability::Linkage,
            Capability::Kernel,
        ];
        Self {
            last_id: OPENCL_STD,
            capabilities: always.into(),
            ..Self::default()
        }
    }

    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn name(&mut self, id: Id, name: &str) {
        put(
            &mut self.names,
            Op::Name,
            &[&[id], &text(name)[..]].concat(),
        );
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        let operands = [&[id, decoration as u32], operands].concat();
        put(&mut self.decorations, Op::Decorate, &operands);
    }

    /// A built-in variable, which holds a `ty`.
    pub fn built_in(&mut self, wanted: BuiltIn, ty: Id) -> Id {
        if let Some(&(_, id)) = self.built_ins.iter().find(|(known, _)| *known == wanted) {
            return id;
        }
        let pointer = self.declare_type(Op::TypePointer, &[StorageClass::Input as u32, ty]);
        let id = self.variable(pointer, StorageClass::Input, None);
        self.name(id, &format!("__spirv_BuiltIn{wanted:?}"));
        self.decorate(id, Decoration::BuiltIn, &[wanted as u32]);
        self.decorate(id, Decoration::Constant, &[]);
        self.built_ins.push((wanted, id));
        id
    }

    pub fn entry_point(&mut self, function: Id, name: &str) {
        let mut operands = vec![ExecutionModel::Kernel as u32, function];
        operands.extend(text(name));
        operands.extend(self.built_ins.iter().map(|(_, id)| id));
        put(&mut self.entry_points, Op::EntryPoint, &operands);
    }

    pub fn execution_mode(&mut self, entry: Id, mode: ExecutionMode, operands: &[u32]) {
        let operands = [&[entry, mode as u32], operands].concat();
        put(&mut self.execution_modes, Op::ExecutionMode, &operands);
    }

    /// Declares something once. Its id goes at `position` among the operands.
    fn declare(&mut self, op: Op, position: usize, operands: Vec<u32>) -> Id {
        let key = (op, operands);
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let (id, mut operands) = (self.new_id(), key.1.clone());
        operands.insert(position, id);
        put(&mut self.declarations, op, &operands);
        self.known.insert(key, id);
        id
    }

    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare(op, 0, operands.to_vec())
    }

    pub fn declare_constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.declare(op, 1, [&[ty], operands].concat())
    }

    pub fn variable(
        &mut self,
        pointer_type: Id,
        class: StorageClass,
        initialiser: Option<Id>,
    ) -> Id {
        let id = self.new_id();
        let mut operands = vec![pointer_type, id, class as u32];
        operands.extend(initialiser);
        put(&mut self.declarations, Op::Variable, &operands);
        id
    }

    pub fn scalar_type(&mut self, scalar: Scalar) -> Id {
        let bits = scalar.held_bits();
        self.capabilities.extend(match (scalar, bits) {
            (Scalar::Int(_), 8) => Some(Capability::Int8),
            (Scalar::Int(_), 16) => Some(Capability::Int16),
            (Scalar::Int(_), 64) => Some(Capability::Int64),
            (Scalar::Float(_), 16) => Some(Capability::Float16),
            (Scalar::Float(_), 64) => Some(Capability::Float64),
            _ => None,
        });
        match scalar {
            Scalar::Int(_) => self.declare_type(Op::TypeInt, &[bits, 0]),
            Scalar::Float(_) => self.declare_type(Op::TypeFloat, &[bits]),
            Scalar::Pointer(space) => {
                let byte = self.scalar_type(Scalar::BYTE);
                self.pointer_type(space, byte)
            }
        }
    }

    pub fn bool_type(&mut self) -> Id {
        self.declare_type(Op::TypeBool, &[])
    }

    pub fn pointer_type(&mut self, address_space: u32, pointee: Id) -> Id {
        if address_space == space::GENERIC {
            self.require(Capability::GenericPointer);
        }
        self.declare_type(
            Op::TypePointer,
            &[storage_class(address_space) as u32, pointee],
        )
    }

    pub fn vector_type(&mut self, element: Scalar, count: u32) -> Id {
        if count > 4 {
            self.require(Capability::Vector16);
        }
        let element = self.scalar_type(element);
        self.declare_type(Op::TypeVector, &[element, count])
    }

    pub fn array_type(&mut self, element: Scalar, count: u64) -> Id {
        let operands = [self.scalar_type(element), self.number(Scalar::LONG, count)];
        self.declare_type(Op::TypeArray, &operands)
    }

    pub fn packed_struct_type(&mut self, fields: &[Id]) -> Id {
        let next = self.last_id + 1;
        let id = self.declare_type(Op::TypeStruct, fields);
        if id == next {
            self.decorate(id, Decoration::CPacked, &[]);
        }
        id
    }

    /// The integer or floating-point constant with these bits.
    pub fn number(&mut self, scalar: Scalar, bits: u64) -> Id {
        let bits = bits & scalar.mask();
        let (ty, words) = (self.scalar_type(scalar), [bits as u32, (bits >> 32) as u32]);
        let count = scalar.held_bits().div_ceil(32) as usize;
        self.declare_constant(Op::Constant, ty, &words[..count])
    }

    pub fn finish(self) -> Vec<u8> {
        let has_sub_groups = self.capabilities.contains(&Capability::SubgroupDispatch);
        let version = if has_sub_groups {
            VERSION_1_3
        } else {
            VERSION_1_0
        };
        let mut words = vec![MAGIC_NUMBER, version, 0, self.last_id + 1, 0];
        for capability in self.capabilities {
            put(&mut words, Op::Capability, &[capability as u32]);
        }
        let import = [&[OPENCL_STD], &text("OpenCL.std")[..]].concat();
        put(&mut words, Op::ExtInstImport, &import);
        let model = [
            AddressingModel::Physical64 as u32,
            MemoryModel::OpenCL as u32,
        ];
        put(&mut words, Op::MemoryModel, &model);
        words.extend(self.entry_points);
        words.extend(self.execution_modes);
        put(
            &mut words,
            Op::Source,
            &[SourceLanguage::OpenCL_C as u32, OPENCL_C_2_0],
        );
        for section in [
            self.names,
            self.decorations,
            self.declarations,
            self.functions,
        ] {
            words.extend(section);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
