//! A program's functions, scopes and variables in DWARF.

use std::ops::Range;

use clstep_ir::address::OFFSET_BITS;
use clstep_ir::{FuncId, Module, Op, ScopeId, Space, Span, Type, VarId};
use clstep_stepping::{PointKind, Scopes, StopPoint, private_offset};
use gimli::write::{
    self, Address, AttributeValue as Value, DwarfUnit, EndianVec, Expression, RangeList, Sections,
    UnitEntryId,
};
use gimli::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::types::TypeWriter;
use super::{SLOT_SIZE, Symbols, lines, macros};
use crate::Dialect;
use crate::machine::layout::{self, ImageRecord};

const ENCODING: Encoding = Encoding {
    address_size: 8,
    format: Format::Dwarf32,
    version: 4,
};

/// The debug sections, by name.
pub fn sections(
    symbols: &Symbols,
    dialect: Dialect,
) -> write::Result<Vec<(&'static str, Vec<u8>)>> {
    let module = symbols.module();
    let main = symbols.main_file();
    let mut dwarf = DwarfUnit::new(ENCODING);
    dwarf.unit.line_program = lines::new_program(ENCODING, main);
    lines::add_file(&mut dwarf.unit.line_program, main);
    lines::add_rows(&mut dwarf.unit.line_program, symbols);

    let scopes = symbols.program.scopes();
    let out = TypeWriter::new(&mut dwarf.unit, &module.types, dialect);
    let mut writer = Writer {
        out,
        symbols,
        module,
        dialect,
        scopes,
    };
    let root = writer.out.unit.root();
    writer.describe_unit(root);
    for &variable in scopes.at_program_scope() {
        writer.variable(root, variable);
    }
    for (function, addresses) in symbols.functions() {
        writer.function(function, addresses);
    }
    writer.out.finish();

    let macros = macros::section(symbols, &mut dwarf.unit.line_program);
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections)?;
    let mut named = vec![(".debug_macro", macros)];
    sections.for_each_mut(|id, section| {
        if !section.slice().is_empty() {
            named.push((id.name(), section.take()));
        }
        write::Result::Ok(())
    })?;
    Ok(named)
}

struct Writer<'a> {
    out: TypeWriter<'a>,
    symbols: &'a Symbols,
    module: &'a Module,
    dialect: Dialect,
    scopes: &'a Scopes,
}

/// A lexical block: a scope's variables, or one that shadows another from its declaration on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Block {
    Scope(ScopeId),
    Shadowing(VarId),
}

impl Writer<'_> {
    fn describe_unit(&mut self, root: UnitEntryId) {
        let main = self.symbols.main_file();
        let text = |part: Option<&std::ffi::OsStr>| {
            Value::String(part.unwrap_or_default().as_encoded_bytes().into())
        };
        let language = match self.dialect {
            Dialect::Gdb => DW_LANG_OpenCL,
            Dialect::Lldb => DW_LANG_C99,
        };
        self.out
            .set(root, DW_AT_producer, Value::String("clstep".into()));
        self.out
            .set(root, DW_AT_language, Value::Language(language));
        self.out.set(root, DW_AT_name, text(main.file_name()));
        self.out
            .set(root, DW_AT_comp_dir, text(main.parent().map(AsRef::as_ref)));
        self.out.set(
            root,
            DW_AT_GNU_macros,
            Value::DebugMacroRef(DebugMacroOffset(0)),
        );
        self.set_addresses(root, self.symbols.addresses());
    }

    fn function(&mut self, id: FuncId, addresses: Range<u64>) {
        let function = &self.module.functions[id];
        let entry = self.out.add(
            self.out.unit.root(),
            DW_TAG_subprogram,
            Some(&function.name),
        );
        self.out.set(entry, DW_AT_external, Value::FlagPresent);
        self.out.set(entry, DW_AT_prototyped, Value::FlagPresent);
        self.set_declaration(entry, function.span);
        self.set_addresses(entry, addresses.clone());
        if let Some(ty) = function.return_type {
            self.out.set_type(entry, ty);
        }

        let mut blocks = FxHashMap::<Block, (UnitEntryId, Vec<Range<u64>>)>::default();
        let mut order = Vec::new();
        for (address, point) in self.symbols.slots(addresses) {
            if point.kind == PointKind::Entry {
                self.variables(entry, Block::Scope(point.scope));
            }
            let mut parent = entry;
            for block in self.blocks_around(point) {
                let (entry, ranges) = blocks.entry(block).or_insert_with(|| {
                    let entry = self.block(parent, block);
                    self.variables(entry, block);
                    order.push(block);
                    (entry, Vec::new())
                });
                match ranges.last_mut() {
                    Some(last) if last.end == address => last.end += SLOT_SIZE,
                    _ => ranges.push(address..address + SLOT_SIZE),
                }
                parent = *entry;
            }
        }
        for block in order {
            let (entry, ranges) = &blocks[&block];
            self.set_ranges(*entry, ranges);
        }
    }

    fn block(&mut self, parent: UnitEntryId, block: Block) -> UnitEntryId {
        let call = match block {
            Block::Scope(scope) => self.module.inlined_scopes.get(&scope),
            Block::Shadowing(_) => None,
        };
        let Some(call) = call.and_then(|&call| self.module.inlined_calls[call]) else {
            return self.out.add(parent, DW_TAG_lexical_block, None);
        };
        let name = &self.module.functions[call.callee].name;
        let entry = self.out.add(parent, DW_TAG_inlined_subroutine, Some(name));
        self.set_place(entry, [DW_AT_call_file, DW_AT_call_line], call.span);
        entry
    }

    /// Outermost first, without the function's own scope.
    fn blocks_around(&self, point: &StopPoint) -> Vec<Block> {
        let mut blocks = Vec::new();
        let outwards = |&scope: &ScopeId| self.module.scopes[scope].parent;
        for scope in std::iter::successors(Some(point.scope), outwards) {
            let (shadowing, plain): (Vec<_>, Vec<_>) = self
                .scopes
                .declared_in(scope)
                .iter()
                .partition(|&&variable| self.scopes.shadows(self.module, variable));
            let is_visible = |id: &&VarId| self.module.variables[**id].is_declared_by(point.span);
            blocks.extend(
                shadowing
                    .iter()
                    .rev()
                    .filter(is_visible)
                    .copied()
                    .map(Block::Shadowing),
            );
            let is_inlined = self.module.inlined_scopes.contains_key(&scope);
            if is_inlined || !plain.is_empty() && self.module.scopes[scope].parent.is_some() {
                blocks.push(Block::Scope(scope));
            }
        }
        blocks.reverse();
        blocks
    }

    fn variables(&mut self, parent: UnitEntryId, block: Block) {
        let variables = match block {
            Block::Shadowing(variable) => vec![variable],
            Block::Scope(scope) => self
                .scopes
                .declared_in(scope)
                .iter()
                .copied()
                .filter(|&id| !self.scopes.shadows(self.module, id))
                .collect(),
        };
        for variable in variables {
            self.variable(parent, variable);
        }
    }

    fn variable(&mut self, parent: UnitEntryId, id: VarId) {
        let variable = &self.module.variables[id];
        let tag = if variable.is_parameter {
            DW_TAG_formal_parameter
        } else {
            DW_TAG_variable
        };
        let entry = self.out.add(parent, tag, Some(&variable.name));
        self.out.set_type(entry, variable.ty);
        self.set_declaration(entry, variable.span);
        self.out
            .set(entry, DW_AT_location, Value::Exprloc(self.location(id)));
    }

    fn address(&self, id: VarId) -> Expression {
        if let Some(alias) = self.module.aliases.get(&id) {
            let mut location = self.address(alias.base);
            location.op_plus_uconst(alias.offsets[0]);
            for &offset in &alias.offsets[1..] {
                location.op_deref();
                location.op_plus_uconst(offset);
            }
            return location;
        }
        let variable = &self.module.variables[id];
        let base = self.symbols.program.address_of(id);
        let mut location = Expression::new();
        if variable.space != Space::Private {
            location.op_constu(base);
        } else if self.dialect == Dialect::Gdb && self.is_fixed_argument(id) {
            // gdb confines a watchpoint to one thread if its expression needs a frame, and
            // `watch out[5]` must stop in whichever work-item writes.
            location.op_constu(base + private_offset(layout::SELECTED_ITEM));
        } else {
            location.op_breg(layout::PRIVATE_OFFSET_REGISTER, base as i64);
        }
        location
    }

    fn location(&self, id: VarId) -> Expression {
        let mut location = self.address(id);
        if let Type::Image(..) = self.module.types.resolve(self.module.variables[id].ty) {
            location.op_deref();
            location.op_constu(OFFSET_BITS.into());
            location.op(DW_OP_shr);
            location.op_constu(ImageRecord::SIZE);
            location.op(DW_OP_mul);
            location.op_plus_uconst(layout::IMAGES);
        }
        location
    }

    /// Whether it is a kernel's pointer parameter that the kernel never assigns.
    fn is_fixed_argument(&self, id: VarId) -> bool {
        let variable = &self.module.variables[id];
        let is_pointer = matches!(self.module.types.resolve(variable.ty), Type::Pointer { .. });
        let Some(scope) = variable
            .scope
            .filter(|_| variable.is_parameter && is_pointer)
        else {
            return false;
        };
        let owner = self.module.scopes[scope].function;
        if !self
            .module
            .kernels
            .iter()
            .any(|kernel| kernel.function == owner)
        {
            return false;
        }
        let insts = || self.module.functions[owner].insts();
        let addresses = insts().filter(|inst| inst.op == Op::Address(id));
        let addresses: FxHashSet<_> = addresses.map(|inst| inst.results[0]).collect();
        let changes = insts().filter(|inst| !matches!(inst.op, Op::Load(_)));
        changes
            .filter(|inst| inst.args.iter().any(|arg| addresses.contains(arg)))
            .count()
            == 1
    }

    fn set_declaration(&mut self, entry: UnitEntryId, span: Span) {
        self.set_place(entry, [DW_AT_decl_file, DW_AT_decl_line], span);
    }

    fn set_place(&mut self, entry: UnitEntryId, [of_file, of_line]: [DwAt; 2], span: Span) {
        let (path, line) = self.symbols.program.locate(span);
        let file = lines::add_file(&mut self.out.unit.line_program, path);
        self.out.set(entry, of_file, Value::FileIndex(Some(file)));
        self.out.set(entry, of_line, Value::Udata(line.into()));
    }

    fn set_addresses(&mut self, entry: UnitEntryId, addresses: Range<u64>) {
        self.out.set(
            entry,
            DW_AT_low_pc,
            Value::Address(Address::Constant(addresses.start)),
        );
        self.out.set(
            entry,
            DW_AT_high_pc,
            Value::Udata(addresses.end - addresses.start),
        );
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: &[Range<u64>]) {
        if let [only] = ranges {
            return self.set_addresses(entry, only.clone());
        }
        let base = self.symbols.addresses().start;
        let relative = |range: &Range<u64>| write::Range::OffsetPair {
            begin: range.start - base,
            end: range.end - base,
        };
        let list = self
            .out
            .unit
            .ranges
            .add(RangeList(ranges.iter().map(relative).collect()));
        self.out.set(entry, DW_AT_ranges, Value::RangeListRef(list));
    }
}
