//! Reads PTX, and resolves every name in it.

use std::collections::HashMap;

use super::PARAMETER_WINDOW;
use super::instruction::{Instruction, Opcode, Operand, Space, Special, Type};
use super::lex::Tokens;
use super::program::{Element, Function, Label, Program, Slot, Variable};

/// What the names of a module, a function or a pair of braces stand for.
#[derive(Default)]
struct Scope<'t> {
    names: HashMap<&'t str, Operand>,
    /// For `%r<8>`, the index of `%r0` under `%r`.
    register_ranges: HashMap<&'t str, usize>,
    /// The end of this scope's variables in the frame.
    frame_end: usize,
}

/// The words before a name, as in `.align 4 .b8`.
struct Layout {
    element_bytes: usize,
    alignment: usize,
}

struct Parser<'t> {
    tokens: Tokens<'t>,
    program: Program,
    scopes: Vec<Scope<'t>>,
    /// The function that is being read, and the indices of its labels.
    function: Function,
    labels: HashMap<&'t str, usize>,
}

impl Program {
    pub fn parse(text: &str) -> Self {
        let mut parser = Parser {
            tokens: Tokens::new(text),
            program: Self::default(),
            scopes: vec![Scope::default()],
            function: Function::default(),
            labels: HashMap::new(),
        };
        while !parser.tokens.peek().is_empty() {
            parser.item();
        }
        parser.program
    }
}

impl<'t> Parser<'t> {
    fn item(&mut self) {
        match self.tokens.next() {
            ".visible" | ".extern" | ".weak" | ".common" => {}
            ".entry" => self.function(true),
            ".func" => self.function(false),
            ".global" | ".const" => self.variable(Space::Global),
            ".shared" => self.variable(Space::Shared),
            ".section" => self.tokens.skip_past("}"),
            ".pragma" => self.tokens.skip_past(";"),
            _ => self.tokens.reject("unknown directive"),
        }
    }

    /// Items with commas between them, up to and including `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        while !self.tokens.accept(end) {
            if !items.is_empty() {
                self.tokens.expect(",");
            }
            items.push(item(self));
        }
        items
    }

    fn scope(&mut self) -> &mut Scope<'t> {
        self.scopes.last_mut().expect("the module's scope")
    }

    fn layout(&mut self) -> Layout {
        let (mut element_bytes, mut alignment, mut is_pointer) = (1, None, false);
        while let Some(word) = self.tokens.peek().strip_prefix('.') {
            self.tokens.next();
            match (word, Type::named(word)) {
                (_, Some(ty)) => element_bytes = ty.bytes(),
                ("ptr" | "global" | "shared" | "const" | "local", _) => is_pointer = true,
                // This is the alignment of what the parameter points at.
                ("align", _) if is_pointer => _ = self.tokens.number(),
                ("align", _) => alignment = Some(self.tokens.number() as usize),
                _ => self.tokens.reject("unknown type"),
            }
        }
        let alignment = alignment.unwrap_or(element_bytes);
        Layout {
            element_bytes,
            alignment,
        }
    }

    /// The number of elements that follows a name. `[]` gives none.
    fn element_count(&mut self) -> usize {
        if !self.tokens.accept("[") {
            return 1;
        }
        self.list("]", |parser| parser.tokens.number() as usize)
            .iter()
            .sum()
    }

    fn variable(&mut self, space: Space) {
        let (layout, name) = (self.layout(), self.tokens.next());
        let size = (layout.element_bytes * self.element_count()) as u64;
        let index = self.program.variables.len();
        self.scope().names.insert(name, Operand::Variable(index));
        let initialiser = if !self.tokens.accept("=") {
            Vec::new()
        } else if self.tokens.accept("{") {
            self.list("}", Self::element)
        } else {
            vec![self.element()]
        };
        self.tokens.expect(";");
        self.program.variables.push(Variable {
            name: name.into(),
            space,
            size,
            alignment: layout.alignment as u64,
            element_bytes: layout.element_bytes,
            initialiser,
        });
    }

    /// A number, an address such as `generic(table)+4`, or one byte of that: `0xFF00(table)`.
    fn element(&mut self) -> Element {
        let is_generic = self.tokens.accept("generic");
        if is_generic {
            self.tokens.expect("(");
        }
        let base = self.operand();
        if is_generic {
            self.tokens.expect(")");
        }
        if let Operand::Immediate(mask) = base
            && self.tokens.accept("(")
        {
            let (address, shift) = (self.element(), mask.trailing_zeros());
            self.tokens.expect(")");
            return Element { shift, ..address };
        }
        let offset = self.offset();
        Element {
            base,
            offset,
            shift: 0,
        }
    }

    fn offset(&mut self) -> u64 {
        if self.tokens.accept("+") || self.tokens.peek() == "-" {
            self.tokens.number()
        } else {
            0
        }
    }

    fn function(&mut self, is_entry: bool) {
        self.function = Function {
            is_entry,
            frame_alignment: 16,
            ..Function::default()
        };
        self.labels.clear();
        self.scopes.push(Scope::default());
        self.function.results = self.parameters();
        let name = self.tokens.next();
        self.function.name = name.into();
        self.function.parameters = self.parameters();
        if is_entry {
            self.move_parameters_out_of_frame();
        }
        let index = self.declare_function(name);
        loop {
            match self.tokens.next() {
                ".maxntid" | ".reqntid" => self.function.max_threads = Some(self.thread_count()),
                ".minnctapersm" | ".maxnreg" => _ = self.tokens.number(),
                ".noreturn" => {}
                ";" => break,
                "{" => {
                    self.statements();
                    self.program.functions[index] = std::mem::take(&mut self.function);
                    break;
                }
                _ => self.tokens.reject("unknown directive"),
            }
        }
        self.scopes.pop();
    }

    fn declare_function(&mut self, name: &'t str) -> usize {
        if let Some(&Operand::Function(index)) = self.scopes[0].names.get(name) {
            return index;
        }
        let index = self.program.functions.len();
        self.scopes[0].names.insert(name, Operand::Function(index));
        let name = name.into();
        self.program.functions.push(Function {
            name,
            ..Function::default()
        });
        index
    }

    fn parameters(&mut self) -> Vec<Slot> {
        if !self.tokens.accept("(") {
            return Vec::new();
        }
        self.list(")", |parser| {
            parser.tokens.expect(".param");
            parser.frame_variable()
        })
    }

    fn move_parameters_out_of_frame(&mut self) {
        for parameter in self.scope().names.values_mut() {
            if let Operand::Frame(offset) = *parameter {
                *parameter = Operand::Immediate(PARAMETER_WINDOW + offset as u64);
            }
        }
        self.scope().frame_end = 0;
        self.function.frame_bytes = 0;
    }

    fn thread_count(&mut self) -> u32 {
        let first = self.tokens.number() as u32;
        if self.tokens.accept(",") {
            first * self.thread_count()
        } else {
            first
        }
    }

    fn frame_variable(&mut self) -> Slot {
        let (layout, name) = (self.layout(), self.tokens.next());
        let size = layout.element_bytes * self.element_count();
        let scope = self.scope();
        let offset = scope.frame_end.next_multiple_of(layout.alignment);
        scope.frame_end = offset + size;
        scope.names.insert(name, Operand::Frame(offset));
        self.function.frame_bytes = self.function.frame_bytes.max(offset + size);
        self.function.frame_alignment = self.function.frame_alignment.max(layout.alignment);
        Slot { offset, size }
    }

    /// Reads up to and including the closing brace.
    fn statements(&mut self) {
        let frame_end = self.scope().frame_end;
        self.scopes.push(Scope {
            frame_end,
            ..Scope::default()
        });
        loop {
            match self.tokens.next() {
                "}" => break,
                "{" => self.statements(),
                ";" => {}
                ".reg" => {
                    self.layout();
                    self.list(";", Self::register);
                }
                ".local" | ".param" => _ = self.frame_variable(),
                ".shared" => self.variable(Space::Shared),
                ".pragma" => self.tokens.skip_past(";"),
                "@" => {
                    let (guard, mnemonic) = (self.operand(), self.tokens.next());
                    self.instruction(Some(guard), mnemonic);
                }
                name if self.tokens.accept(":") => self.define_label(name),
                mnemonic => self.instruction(None, mnemonic),
            }
        }
        self.scopes.pop();
    }

    fn register(&mut self) {
        let (name, index) = (self.tokens.next(), self.function.registers);
        if self.tokens.accept("<") {
            self.function.registers += self.tokens.number() as usize;
            self.tokens.expect(">");
            self.scope().register_ranges.insert(name, index);
        } else {
            self.function.registers += 1;
            self.scope().names.insert(name, Operand::Register(index));
        }
    }

    fn label(&mut self, name: &'t str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(Label::Undefined);
            self.function.labels.len() - 1
        })
    }

    fn define_label(&mut self, name: &'t str) {
        let index = self.label(name);
        if self.tokens.accept(".callprototype") {
            self.tokens.skip_past(";");
        } else if self.tokens.accept(".branchtargets") {
            let targets = self.list(";", |parser| {
                let name = parser.tokens.next();
                parser.label(name)
            });
            self.function.labels[index] = Label::Table(targets);
        } else {
            self.function.labels[index] = Label::Code(self.function.code.len());
        }
    }

    fn instruction(&mut self, guard: Option<Operand>, mnemonic: &str) {
        let mut operands = self.list(";", Self::operand);
        let mut instruction = Instruction::decode(mnemonic);
        if instruction.opcode == Opcode::Call {
            // Every call becomes results, callee, arguments.
            let nothing = Operand::List(Vec::new());
            if !matches!(operands[0], Operand::List(_)) {
                operands.insert(0, nothing.clone());
            }
            if !matches!(operands.get(2), Some(Operand::List(_))) {
                operands.insert(2, nothing);
            }
        }
        (instruction.guard, instruction.operands) = (guard, operands);
        self.function.code.push(instruction);
    }

    fn operand(&mut self) -> Operand {
        if self.tokens.is_at_number() {
            return Operand::Immediate(self.tokens.number());
        }
        match self.tokens.next() {
            "_" => Operand::Sink,
            "!" => Operand::Not(self.operand().into()),
            "{" => Operand::List(self.list("}", Self::operand)),
            "(" => Operand::List(self.list(")", Self::operand)),
            "[" => {
                let base = self.operand();
                let address = if self.tokens.accept(",") {
                    // A texture and its coordinates.
                    Operand::List(vec![base, self.operand()])
                } else {
                    Operand::Offset(base.into(), self.offset())
                };
                self.tokens.expect("]");
                address
            }
            name if self.tokens.accept("|") => {
                Operand::List(vec![self.resolve(name), self.operand()])
            }
            name => self.resolve(name),
        }
    }

    /// A name that nothing has declared is a label, which may be defined later.
    fn resolve(&mut self, name: &'t str) -> Operand {
        let (prefix, number) = name.split_at(name.trim_end_matches(char::is_numeric).len());
        let declared = self.scopes.iter().rev().find_map(|scope| {
            let in_range =
                || Some(scope.register_ranges.get(prefix)? + number.parse::<usize>().ok()?);
            (scope.names.get(name).cloned()).or_else(|| in_range().map(Operand::Register))
        });
        if let Some(symbol @ (Operand::Function(_) | Operand::Variable(_))) = &declared {
            self.function.references.push(symbol.clone());
        }
        match declared.or_else(|| Special::named(name).map(Operand::Special)) {
            Some(operand) => operand,
            None if name.starts_with('%') => self.tokens.reject("unknown register"),
            None => Operand::Label(self.label(name)),
        }
    }
}
