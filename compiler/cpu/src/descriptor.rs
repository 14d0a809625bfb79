//! The `GantryObjectKernel` by which a plugin finds a kernel.

use gantry_abi::GantryObjectKernel;
use gantry_llvm::{Function, Module};

pub struct Descriptor<'c> {
    pub kernel: String,
    /// All its fields but the entries.
    pub numbers: GantryObjectKernel,
    pub entry: Function<'c>,
    pub scalar_entry: Option<Function<'c>>,
}

impl<'c> Descriptor<'c> {
    /// Defines the symbol that the plugin looks up, or brings it up to date.
    pub fn write(&self, module: &Module<'c>) {
        let (context, numbers) = (module.context(), &self.numbers);
        let long = |value: u64| context.int_type(64).const_int(value as i64);
        let int = |value: u32| context.int_type(32).const_int(value.into());
        let fields = [
            long(numbers.struct_size as u64),
            *self.entry,
            long(numbers.group_bytes),
            long(numbers.item_bytes),
            long(numbers.static_local_bytes),
            int(numbers.lanes),
            int(numbers.flags),
            (self.scalar_entry).map_or(self.entry.ty().zero(), |function| *function),
        ];
        let ty = context.struct_type(&fields.map(|field| field.ty()), false);
        assert_eq!(module.data_layout().size_of(ty), numbers.struct_size as u64);
        let name = format!("__gantry_kernel_{}", self.kernel);
        let symbol = (module.global(&name)).unwrap_or_else(|| module.add_global(&name, ty, 0));
        symbol.set_initialiser(ty.const_aggregate(&fields));
        symbol.set_read_only(true);
    }
}
