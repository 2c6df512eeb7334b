//! Names what lies outside all functions: a kernel's variables at program scope, and a shader's
//! bindings and built-in variables.

use clstep_ir::types::Record;
use clstep_ir::{
    Binary, Cast, FileRole, Op, Query, Scalar, ScopeId, Sources, Space, Span, Ty, Type, TypeId,
    Value, VarId, demangle,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reader;
use super::entries::{Entry, tag};
use super::extent::Line;
use super::values::{Part, START, when_given};
use super::variables::{Declaration, Naming};
use crate::names::{BuiltIn, Decoration, StorageClass};
use crate::{Id, LISTING_SUFFIX};

/// The built-in variables that tell where an invocation is, with their queries and their lanes.
const BUILT_INS: [(BuiltIn, &str, Query, u8); 5] = [
    (
        BuiltIn::GlobalInvocationId,
        "gl_GlobalInvocationID",
        Query::GlobalId,
        3,
    ),
    (
        BuiltIn::LocalInvocationId,
        "gl_LocalInvocationID",
        Query::LocalId,
        3,
    ),
    (BuiltIn::WorkgroupId, "gl_WorkGroupID", Query::GroupId, 3),
    (
        BuiltIn::NumWorkgroups,
        "gl_NumWorkGroups",
        Query::NumGroups,
        3,
    ),
    (
        BuiltIn::LocalInvocationIndex,
        "gl_LocalInvocationIndex",
        Query::LocalLinearId,
        1,
    ),
];

impl<'a> Reader<'a> {
    /// `roots` has the outermost scope of each `DebugFunction`.
    pub(super) fn name_globals(&mut self, roots: &FxHashMap<Id, ScopeId>) {
        let (declarations, binary) = (self.declarations, self.declarations.binary);
        let entries = binary
            .globals()
            .filter_map(|it| Entry::of(declarations, it));
        let described: FxHashMap<Id, Entry> = entries
            .filter_map(|it| Some((it.is(tag::GLOBAL_VARIABLE)?.word(7)?, it)))
            .collect();
        for inst in binary.globals() {
            let Some(&id) = self.origins.variables.get(&inst.result) else {
                continue;
            };
            let given = std::mem::take(&mut self.module.variables[id].name);
            let given = demangle::function(&given);
            let entry = described.get(&inst.result).copied();
            let mut declaration = Declaration {
                name: entry.map_or(given.rsplit("::").next().unwrap_or_default(), |it| {
                    it.name()
                }),
                span: self.module.variables[id].span,
                scope: None,
                is_parameter: false,
            };
            // Strings, and what compilers and libraries keep for themselves.
            if declaration.name.starts_with('.') || declaration.name.starts_with("__") {
                continue;
            }
            if let Some(entry) = entry.filter(|&it| !self.is_from_library(it)) {
                let span = entry
                    .site()
                    .and_then(|it| self.declaration(it, entry.name()));
                let function = entry.parent().and_then(Entry::function);
                declaration.scope = function.and_then(|it| roots.get(&it.id).copied());
                declaration.span = span.unwrap_or(declaration.span);
            }
            // glslang gives the line of the first use, or none.
            if binary.is_shader() && self.module.variables[id].space == Space::Local {
                declaration.span = shared_declaration(&self.module.sources, declaration.name)
                    .unwrap_or(declaration.span);
            }
            let variable = &mut self.module.variables[id];
            if variable.space == Space::Private {
                // It belongs to the entry point; each function has a name of its own for it.
                declaration.scope = self.hidden_scope(id);
            }
            match entry
                .and_then(|it| it.entry(1))
                .filter(|_| !binary.is_shader())
            {
                Some(ty) => {
                    let named = self.name_object(declaration, ty, id, vec![0]);
                    // Findings speak of the memory, and not of an alias.
                    if named != Some(id) && self.module.variables[id].space != Space::Private {
                        let scope = self.hidden_scope(id);
                        Declaration {
                            scope,
                            ..declaration
                        }
                        .apply(&mut self.module.variables[id]);
                    }
                }
                None => declaration.apply(&mut self.module.variables[id]),
            }
        }
    }

    /// A shader's specialisation constants, as the pipeline has set them.
    pub(super) fn name_constants(&mut self) {
        let (declarations, binary) = (self.declarations, self.declarations.binary);
        for inst in binary.globals() {
            if binary.literal(inst.result, Decoration::SpecId).is_some()
                && let Some(name) = binary.name(inst.result)
                && let Some(bits) = declarations.integer(inst.result)
                && let Some((number, 1)) = declarations
                    .type_of(inst.result)
                    .ok()
                    .and_then(|it| it.lanes())
            {
                let scalar = number.scalar();
                let ty = self.module.types.intern(Type::Scalar(scalar));
                if let Some(id) = self.add_variable(None, ty) {
                    let variable = &mut self.module.variables[id];
                    variable.name = name.into();
                    variable.space = Space::Constant;
                    variable.initial.bytes = bits.to_le_bytes()[..scalar.size() as usize].to_vec();
                }
            }
        }
    }

    /// A scope that no statement is in, for a variable that only findings name.
    fn hidden_scope(&mut self, variable: VarId) -> Option<ScopeId> {
        let function = self.inlined_function(None, self.module.variables[variable].span);
        Some(self.module.scopes.push(clstep_ir::Scope {
            function,
            parent: None,
            span: self.module.variables[variable].span,
            macro_generation: 0,
        }))
    }

    /// The built-in variables that a shader's functions show. It always has its global id.
    pub(super) fn used_built_ins(&self) -> FxHashSet<u32> {
        let binary = self.declarations.binary;
        let used = binary
            .globals()
            .filter_map(|it| binary.literal(it.result, Decoration::BuiltIn));
        used.chain([BuiltIn::GlobalInvocationId as u32]).collect()
    }

    /// Each function of a shader gets variables of its own for the global ones.
    pub(super) fn name_shaders_globals(
        &mut self,
        naming: &mut Naming<'_, 'a>,
        passed: Vec<(Id, Value)>,
        built_ins: &FxHashSet<u32>,
    ) {
        let head = self.module.functions[naming.id].span;
        let declaration = Declaration {
            name: "",
            span: Span::empty(head.file, head.start),
            scope: Some(naming.scopes.root),
            is_parameter: false,
        };
        for (variable, pointer) in passed {
            let name = self.declarations.binary.name(variable).unwrap_or_default();
            if name.is_empty() || naming.taken.insert(name.into()) {
                self.name_binding(
                    naming,
                    Declaration {
                        name,
                        ..declaration
                    },
                    variable,
                    pointer,
                );
            }
        }
        for (built_in, name, query, lanes) in BUILT_INS {
            if built_ins.contains(&(built_in as u32)) && naming.taken.insert(name.into()) {
                self.hold_built_in(
                    naming,
                    Declaration {
                        name,
                        ..declaration
                    },
                    query,
                    lanes,
                );
            }
        }
    }

    fn name_binding(
        &mut self,
        naming: &mut Naming,
        declaration: Declaration,
        variable: Id,
        pointer: Value,
    ) -> Option<VarId> {
        let class = self.declarations.type_of(variable).ok()?.storage_class()?;
        let ty = self.pointee_type(variable)?;
        let block = match (class, self.module.types.resolve(ty)) {
            (StorageClass::Private, _) | (_, Type::Image(..)) => None,
            (StorageClass::UniformConstant, _) => return None,
            (_, &Type::Record(id)) => Some(self.module.types.records[id].clone()),
            // An array of descriptors.
            _ => return None,
        };
        let at = when_given(&self.module.functions[naming.id], pointer)?;
        let holder = self.hold_pointer(naming, at, Part::Value(pointer))?;
        // HLSL's and Slang's buffers are blocks around one array, whose name is not the user's.
        let is_made_up = |name: &Option<String>| {
            name.as_ref()
                .is_none_or(|it| it.is_empty() || it.starts_with("__") || it == "m0")
        };
        let elements = block.as_ref().and_then(|block| match &block.fields[..] {
            [only]
                if only.offset == 0 && (is_made_up(&only.name) || declaration.name.is_empty()) =>
            {
                Some((
                    only.name.as_deref().filter(|_| declaration.name.is_empty()),
                    self.open_array(only.ty)?,
                ))
            }
            _ => None,
        });
        match (elements, &block) {
            (Some((name, element)), _) => {
                let name = name
                    .filter(|&it| naming.taken.insert(it.into()))
                    .unwrap_or(declaration.name);
                let ty = self.pointer_to(element, Space::Global);
                self.name_memory(
                    Declaration {
                        name,
                        ..declaration
                    },
                    ty,
                    holder,
                    vec![0],
                )
            }
            (_, Some(block)) if declaration.name.is_empty() => {
                self.name_fields(naming, declaration, block, holder);
                None
            }
            (_, Some(block))
                if let [only] = &block.fields[..]
                    && block.is_block
                    && is_made_up(&only.name) =>
            {
                self.name_memory(declaration, only.ty, holder, vec![0, only.offset])
            }
            _ => self.name_memory(declaration, ty, holder, vec![0, 0]),
        }
    }

    /// The elements of an array without a length, if a pointer steps through them.
    fn open_array(&self, ty: TypeId) -> Option<TypeId> {
        let types = &self.module.types;
        match *types.resolve(ty) {
            Type::Array {
                element,
                length: 0,
                stride,
            } => (stride == types.size(element)).then_some(element),
            _ => None,
        }
    }

    /// Names each member of the struct that `holder` points to.
    pub(super) fn name_fields(
        &mut self,
        naming: &mut Naming,
        like: Declaration,
        record: &Record,
        holder: VarId,
    ) {
        for field in &record.fields {
            if let Some(name) = field
                .name
                .as_deref()
                .filter(|&it| naming.taken.insert(it.into()))
            {
                self.name_memory(
                    Declaration { name, ..like },
                    field.ty,
                    holder,
                    vec![0, field.offset],
                );
            }
        }
    }

    fn hold_built_in(
        &mut self,
        naming: &mut Naming,
        declaration: Declaration,
        query: Query,
        lanes: u8,
    ) -> Option<()> {
        let ty = self.module.types.intern(match lanes {
            1 => Type::Scalar(Scalar::UInt),
            _ => Type::Vector(Scalar::UInt, lanes),
        });
        let variable = self.add_variable(Some(declaration), ty)?;
        let (function, additions) = (&mut self.module.functions[naming.id], &mut naming.additions);
        for lane in 0..u64::from(lanes) {
            let mut add = |op, args: &[Value], ty| additions.value(function, START, op, args, ty);
            let axis = add(Op::Const(lane), &[], Ty::I32);
            let mut ask = |query| add(Op::WorkItem(query), &[axis], Ty::I64);
            let wide = match query {
                // A dispatch's base counts in it.
                Query::GroupId => {
                    let operands = [ask(Query::GlobalId), ask(Query::EnqueuedLocalSize)];
                    add(Op::Binary(Binary::UDiv), &operands, Ty::I64)
                }
                _ => ask(query),
            };
            let value = add(Op::Cast(Cast::Truncate), &[wide], Ty::I32);
            additions.store(function, START, variable, 4 * lane, Part::Value(value));
        }
        Some(())
    }
}

/// Where a shader's text declares a variable that a work-group shares.
fn shared_declaration(sources: &Sources, name: &str) -> Option<Span> {
    let mut own = sources
        .iter()
        .filter(|it| it.1.role == FileRole::Own && !it.1.name.ends_with(LISTING_SUFFIX));
    own.find_map(|(id, file)| {
        file.text.match_indices("shared").find_map(|(at, _)| {
            let line = Line::around(sources, Span::empty(id, at as u32))?;
            line.occurrences(name).next()
        })
    })
}
