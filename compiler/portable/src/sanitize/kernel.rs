//! Checks one kernel.

use gantry_compiler::checks::{Checks, Site};
use gantry_llvm::{
    Block, Builder, Function, IntPredicate, Metadata, Module, Opcode::*, Type, Value,
};
use gantry_vectoriser::ir::{CHECK_PREFIX, int32, split_before};

use super::bounds::Tracer;
use super::sites::{Places, Sites};
use super::{Sanitizer, accesses, barriers, images};
use crate::{call_named, space};

/// As `__builtin_expect` gives. The vectoriser then takes the other way to be rare.
const LIKELY_WEIGHT: i64 = 2000;

/// A kernel that is getting its checks.
pub struct Kernel<'a, 'c> {
    pub module: &'a Module<'c>,
    pub function: Function<'c>,
    pub builder: Builder<'c>,
    pub is_watched: bool,
    pub sites: Sites<'a, 'c>,
    pub checks: Checks,
    /// The added argument.
    pub context: Value<'c>,
    /// The work-item's linear id in the grid.
    pub item: Value<'c>,
    /// A variable that counts the barriers that the work-item has passed.
    pub epoch: Value<'c>,
}

pub fn instrument<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    sanitizer: &Sanitizer,
    places: &Places<'c>,
) -> Checks {
    let pointer = module.context().pointer_type(space::GLOBAL);
    let function = module.add_parameter(function, pointer);
    let instructions = function.instructions();
    let barriers = barriers::find(module, function);
    let mut kernel = Kernel::new(module, function, sanitizer.is_watched, places);

    // All pointers are traced first, because a guard replaces what its access has loaded.
    let mut tracer = Tracer::new(&kernel, &sanitizer.variables);
    let pixels = images::find(&instructions, &mut tracer);
    let accesses = accesses::find(&mut kernel, &instructions, &mut tracer);
    kernel.checks.variables = tracer.into_variables();

    barriers::check(&mut kernel, &barriers);
    accesses::check(&mut kernel, accesses);
    images::check(&mut kernel, pixels);
    kernel.gather_variables();
    Checks {
        sites: kernel.sites.list,
        ..kernel.checks
    }
}

impl<'a, 'c> Kernel<'a, 'c> {
    fn new(
        module: &'a Module<'c>,
        function: Function<'c>,
        is_watched: bool,
        places: &'a Places<'c>,
    ) -> Self {
        let context = module.context();
        let builder = Builder::new(context);
        builder.position_at_start(function.entry().expect("a kernel has a body"));
        let epoch = builder.alloca(context.int_type(32));
        builder.store(int32(&builder, 0), epoch);
        let long = context.int_type(64);
        let item = call_named(module, &builder, "_Z20get_global_linear_idv", long, &[]);
        Self {
            module,
            function,
            builder,
            is_watched,
            sites: Sites::new(places),
            checks: Checks::default(),
            context: *function
                .parameters()
                .last()
                .expect("it has just been added"),
            item,
            epoch,
        }
    }

    pub fn int(&self) -> Type<'c> {
        self.module.context().int_type(32)
    }

    pub fn long(&self) -> Type<'c> {
        self.module.context().int_type(64)
    }

    /// The site's number, as a constant.
    pub fn site(&mut self, site: Site) -> Value<'c> {
        self.int().const_int(self.sites.number(site).into())
    }

    /// A new variable whose bytes start as zeros.
    pub fn add_variable(&self, ty: Type<'c>) -> Value<'c> {
        let builder = Builder::new(self.module.context());
        builder.position_before(self.item);
        let variable = builder.alloca(ty);
        if ty.is_int() {
            builder.store(ty.zero(), variable);
        } else {
            let size = self.module.data_layout().size_of(ty);
            set_bytes(
                self.module,
                &builder,
                variable,
                0,
                self.long().const_int(size as i64),
            );
        }
        variable
    }

    /// Calls a function of `library/checks.cl` that has no result.
    pub fn tell(&self, name: &str, arguments: &[Value<'c>]) {
        let void = self.module.context().void_type();
        call_named(
            self.module,
            &self.builder,
            &format!("{CHECK_PREFIX}{name}"),
            void,
            arguments,
        );
    }

    /// Calls one that says yes or no.
    pub fn ask(&self, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
        let name = format!("{CHECK_PREFIX}{name}");
        let answer = call_named(self.module, &self.builder, &name, self.int(), arguments);
        self.builder
            .icmp(IntPredicate::LLVMIntNE, answer, self.int().zero())
    }

    /// Tells the host of an access, if `is_watched` holds. Returns the host's answer.
    pub fn watch(
        &self,
        is_watched: Value<'c>,
        [site, object, offset, size, value]: [Value<'c>; 5],
    ) -> Value<'c> {
        let is_watched = self.builder.int_cast(is_watched, self.int(), false);
        let epoch = self.builder.load(self.int(), self.epoch);
        self.ask(
            "watch",
            &[
                is_watched,
                self.context,
                site,
                object,
                offset,
                size,
                epoch,
                value,
            ],
        )
    }

    /// Records that a check has failed.
    pub fn report(&self, [site, object, offset, size]: [Value<'c>; 4]) {
        self.tell(
            "failed",
            &[self.context, site, object, offset, size, self.item],
        );
    }

    /// Ends the builder's block with a branch, and goes on in the block for a failure.
    /// Returns the block for a success.
    pub fn branch_unless(&self, holds: Value<'c>) -> Block<'c> {
        let context = self.module.context();
        let [passed, failed] = [(); 2].map(|()| self.function.append_block());
        passed.move_after(self.builder.block());
        let weight = |amount| Metadata::from_constant(self.int().const_int(amount));
        let weights = [
            context.metadata_string("branch_weights"),
            weight(LIKELY_WEIGHT),
            weight(1),
        ];
        let branch = self.builder.branch_if(holds, passed, failed);
        branch.set_metadata("prof", context.metadata_node(&weights));
        self.builder.position_at_end(failed);
        passed
    }

    /// Makes `instruction` conditional. `test` builds the checks, and ends in the block for a success.
    /// It returns the unfinished blocks of the failures, after which the instruction's result is zero.
    pub fn guard(
        &mut self,
        instruction: Value<'c>,
        test: impl FnOnce(&mut Self) -> Vec<Block<'c>>,
    ) {
        let rest = instruction.block();
        split_before(&self.builder, instruction);
        let failures = test(self);
        let builder = &self.builder;
        builder.move_here(instruction);
        builder.branch(rest);

        let result = (!instruction.users().is_empty()).then(|| {
            builder.position_at_start(rest);
            let phi = builder.phi(instruction.ty());
            instruction.replace_all_uses_with(phi);
            phi.add_incoming(instruction, instruction.block());
            phi
        });
        for failure in failures {
            builder.position_at_end(failure);
            result.inspect(|phi| phi.add_incoming(self.substitute(instruction), failure));
            builder.branch(rest);
        }
    }

    /// A compare-and-swap seems to succeed, or its loop would never end.
    fn substitute(&self, skipped: Value<'c>) -> Value<'c> {
        if !skipped.is(LLVMAtomicCmpXchg) {
            return skipped.ty().zero();
        }
        let found = self
            .builder
            .insert_value(skipped.ty().zero(), skipped.operand(1), 0);
        let yes = self.module.context().int_type(1).const_int(1);
        self.builder.insert_value(found, yes, 1)
    }

    /// Guards have split the entry block, and a variable outside that would be allocated at run time.
    fn gather_variables(&self) {
        let entry = self.function.entry().expect("a kernel has a body");
        for each in self.function.instructions() {
            if each.is(LLVMAlloca) && each.operand(0).is_constant() && each.block() != entry {
                self.builder.position_at_start(entry);
                self.builder.move_here(each);
            }
        }
    }
}

pub fn set_bytes<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    start: Value<'c>,
    byte: i64,
    size: Value<'c>,
) {
    let context = module.context();
    let memset = module.intrinsic("llvm.memset", &[start.ty(), size.ty()]);
    let is_volatile = context.int_type(1).zero();
    builder.call(
        memset,
        &[
            start,
            context.int_type(8).const_int(byte),
            size,
            is_volatile,
        ],
    );
}
