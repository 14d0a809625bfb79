//! Integers of widths that the built-in functions lack, such as 2, 33 or 65 bits. A producer's
//! optimiser makes them from switches, bit fields and the sums of loops.

use gantry_llvm::Result;

use super::Body;
use super::arithmetic::{splat, zero};
use super::convert::rounding_suffix;
use crate::program::Value;
use crate::types::{BOOL, LONG, Type};

impl Body<'_, '_> {
    /// An instruction of `OpenCL.std`. Producers write these for LLVM's intrinsics.
    pub(super) fn odd_width_function(
        &mut self,
        name: &str,
        signed: bool,
        ty: &Type,
        arguments: &[Value],
    ) -> Value {
        let sign = if signed { 's' } else { 'u' };
        let never_poison = [arguments, &[Value::new(BOOL, false)]].concat();
        match name {
            "min" | "max" => self.intrinsic(&format!("{sign}{name}"), ty, arguments),
            "add_sat" => self.intrinsic(&format!("{sign}add.sat"), ty, arguments),
            "sub_sat" => self.intrinsic(&format!("{sign}sub.sat"), ty, arguments),
            "popcount" => self.intrinsic("ctpop", ty, arguments),
            "clz" => self.intrinsic("ctlz", ty, &never_poison),
            "ctz" => self.intrinsic("cttz", ty, &never_poison),
            "abs" if signed => self.intrinsic("abs", ty, &never_poison),
            _ => self.unsupported(&format!("{name} of {}-bit integers", ty.bits()), ty),
        }
    }

    /// The high half of a product.
    pub(super) fn high_product(&mut self, x: Value, y: Value, signed: bool) -> Result<Value> {
        let ty = x.ty.clone();
        if !ty.has_odd_width() {
            return self.built_in("mul_hi", signed, &ty, &[x, y]);
        }
        let wide = ty.shaped(Type::Int(2 * ty.bits()));
        let [x, y] = [x, y].map(|factor| self.resize(factor, &wide, signed));
        let product = self.binary("mul", &x, &y);
        let high = self.binary("lshr", &product, &splat(&wide, ty.bits()));
        Ok(self.resize(high, &ty, false))
    }

    /// A conversion to or from a floating-point number, or a saturating one between integers.
    pub(super) fn convert_odd_width(
        &mut self,
        value: Value,
        to: &Type,
        [from_signed, to_signed]: [bool; 2],
        rounding: Option<u32>,
    ) -> Result<Value> {
        match (value.ty.scalar(), to.scalar()) {
            (Type::Int(_), Type::Int(_)) => Ok(self.saturate(value, to, from_signed, to_signed)),
            (Type::Int(..=64), _) => {
                let long = self.resize(value, &to.shaped(LONG), from_signed);
                let rounding = rounding.map_or(Ok(""), rounding_suffix)?;
                let name = format!("convert_{}{rounding}", to.source_name(true)?);
                self.built_in(&name, from_signed, to, &[long])
            }
            (Type::Int(_), _) if rounding > Some(0) => {
                refuse!("an integer of more than 64 bits is only rounded to the nearest")
            }
            (Type::Int(_), _) => {
                Ok(self.cast(if from_signed { "sitofp" } else { "uitofp" }, value, to))
            }
            _ => {
                let function = match rounding.map(rounding_suffix).transpose()? {
                    Some("_rte") => "rint",
                    Some("_rtp") => "ceil",
                    Some("_rtn") => "floor",
                    _ => "trunc",
                };
                let whole = self.built_in(function, true, &value.ty.clone(), &[value])?;
                // The portable stage makes these saturate, at 64 bits or at 128.
                let wide = to.shaped(Type::Int(to.bits().next_multiple_of(64)));
                let integer = self.cast(if to_signed { "fptosi" } else { "fptoui" }, whole, &wide);
                Ok(self.saturate(integer, to, to_signed, to_signed))
            }
        }
    }

    fn saturate(
        &mut self,
        mut value: Value,
        to: &Type,
        from_signed: bool,
        to_signed: bool,
    ) -> Value {
        let from = value.ty.clone();
        let largest = |ty: &Type, signed| u128::MAX >> (128 - ty.bits()) >> u32::from(signed);
        let (source_limit, limit) = (largest(&from, from_signed), largest(to, to_signed));
        if from_signed && !to_signed {
            value = self.intrinsic("smax", &from, &[value, zero(&from)]);
        }
        if limit < source_limit && from_signed && to_signed {
            value = self.intrinsic("smax", &from, &[value, splat(&from, !limit as i128)]);
        }
        if limit < source_limit {
            let name = if from_signed { "smin" } else { "umin" };
            value = self.intrinsic(name, &from, &[value, splat(&from, limit)]);
        }
        self.resize(value, to, from_signed)
    }
}
