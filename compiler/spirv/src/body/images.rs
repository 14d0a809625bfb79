//! Reading, writing and querying images.

use gantry_llvm::Result;
use rspirv::spirv::{Dim, ImageOperands, Op};

use super::arithmetic::zero;
use super::{Body, Outcome, nothing};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{INT, LONG, Type};

/// OpenCL's values for SPIR-V's first channel order and type. The others follow in step.
const FIRST_ORDER: u32 = 0x10b0;
const FIRST_TYPE: u32 = 0x10d0;

/// Signed and unsigned pixels need no telling apart: the image's format decides.
fn suffix(pixel: &Type) -> &'static str {
    match pixel.scalar() {
        Type::Float(16) => "h",
        Type::Float(_) => "f",
        _ => "i",
    }
}

/// The optional operands of a read or a write that change what it does.
fn demanding_operands(instruction: &Instruction<'_>) -> Option<ImageOperands> {
    let position = match instruction.op {
        Op::ImageSampleExplicitLod | Op::ImageRead | Op::ImageFetch => 2,
        Op::ImageWrite => 3,
        _ => return None,
    };
    // An image has one level of detail, and its format says whether its pixels have signs.
    let harmless = ImageOperands::LOD
        | ImageOperands::GRAD
        | ImageOperands::MIN_LOD
        | ImageOperands::SIGN_EXTEND
        | ImageOperands::ZERO_EXTEND
        | ImageOperands::NONTEMPORAL;
    let given = ImageOperands::from_bits_retain(instruction.word(position).ok()?);
    Some(given - harmless).filter(|rest| !rest.is_empty())
}

impl<'m> Body<'_, 'm> {
    pub(super) fn image(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        if let Some(operands) = demanding_operands(instruction) {
            return Ok(Some(self.unsupported(&format!("{operands:?}"), ty)));
        }
        let read = format!("read_image{}", suffix(ty));
        Ok(Some(match instruction.op {
            Op::SampledImage => {
                let pair = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
                self.sampled_images.insert(instruction.id, pair);
                nothing()
            }
            Op::Image => self.sampled_image(instruction)?.0,
            Op::ImageSampleExplicitLod => {
                let ((image, sampler), at) = (
                    self.sampled_image(instruction)?,
                    self.coordinates(instruction)?,
                );
                self.built_in(&read, true, ty, &[image, sampler, at])?
            }
            Op::ImageRead | Op::ImageFetch => {
                let arguments = [
                    self.operand(instruction, 0)?,
                    self.coordinates(instruction)?,
                ];
                self.built_in(&read, true, ty, &arguments)?
            }
            Op::ImageWrite => {
                let (image, pixel) = (self.operand(instruction, 0)?, self.operand(instruction, 2)?);
                let (name, at) = (
                    format!("write_image{}", suffix(&pixel.ty)),
                    self.coordinates(instruction)?,
                );
                self.built_in(&name, true, ty, &[image, at, pixel])?
            }
            Op::ImageQueryOrder => {
                self.format_query(instruction, "get_image_channel_order", FIRST_ORDER)?
            }
            Op::ImageQueryFormat => {
                self.format_query(instruction, "get_image_channel_data_type", FIRST_TYPE)?
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.size_query(instruction, ty)?,
            _ => return Ok(None),
        }))
    }

    fn sampled_image(&self, instruction: &Instruction<'_>) -> Result<(Value, Value)> {
        match self.sampled_images.get(&instruction.word(0)?) {
            Some(pair) => Ok(pair.clone()),
            None => refuse!("its operand is no OpSampledImage"),
        }
    }

    /// OpenCL C takes four coordinates where there are three.
    fn coordinates(&mut self, instruction: &Instruction<'_>) -> Result<Value> {
        let at = self.operand(instruction, 1)?;
        if at.ty.lanes() != 3 {
            return Ok(at);
        }
        let (element, mut lanes) = (at.ty.scalar().clone(), self.lanes(&at));
        lanes.push(zero(&element));
        Ok(self.assemble(&element.vector(4), lanes))
    }

    fn format_query(
        &mut self,
        instruction: &Instruction<'_>,
        function: &str,
        first: u32,
    ) -> Result<Value> {
        let image = self.operand(instruction, 0)?;
        let value = self.built_in(function, true, &INT, &[image])?;
        Ok(self.binary("sub", &value, &Value::new(INT, first)))
    }

    fn size_query(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let image = self.operand(instruction, 0)?;
        let Type::Image(shape) = image.ty else {
            refuse!("its operand is no image");
        };
        let extents = [
            ("width", INT, true),
            ("height", INT, matches!(shape.dim, Dim::Dim2D | Dim::Dim3D)),
            ("depth", INT, shape.dim == Dim::Dim3D),
            ("array_size", LONG, shape.is_array),
        ];
        let mut sizes = Vec::new();
        for (extent, result, _) in extents.into_iter().filter(|extent| extent.2) {
            let size = self.built_in(
                &format!("get_image_{extent}"),
                true,
                &result,
                std::slice::from_ref(&image),
            )?;
            sizes.push(self.resize(size, ty.scalar(), false));
        }
        sizes.truncate(ty.lanes() as usize);
        Ok(self.assemble(ty, sizes))
    }
}
