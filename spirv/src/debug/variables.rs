//! Gives a function's variables their names, types and scopes.

use std::collections::BTreeMap;

use clstep_ir::address::MAX_VARIABLES;
use clstep_ir::{Alias, FuncId, ScopeId, Space, Span, Type, TypeId, VarId, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reader;
use super::entries::{Entry, MAX_DEPTH, flag, tag};
use super::locations::Locations;
use super::scopes::Scopes;
use super::values::{Additions, Expression, Part, Positions, START};
use crate::names::Op;
use crate::{Function, Id};

/// What the source says of a variable, but for its type.
#[derive(Clone, Copy)]
pub struct Declaration<'n> {
    pub name: &'n str,
    pub span: Span,
    pub scope: Option<ScopeId>,
    pub is_parameter: bool,
}

/// One function, while its variables are named.
pub struct Naming<'f, 'a> {
    pub id: FuncId,
    pub source: &'f Function,
    pub scopes: &'f mut Scopes<'a>,
    pub locations: &'f Locations,
    pub additions: Additions,
    /// The names in its outermost scope.
    pub taken: FxHashSet<String>,
}

impl<'a> Reader<'a> {
    pub(super) fn name_variables(&mut self, naming: &mut Naming<'_, 'a>) {
        let binary = self.declarations.binary;
        // By the variable and the inlined call, since each call has a variable of its own.
        let mut uses = BTreeMap::<(Id, Id), Vec<(usize, Entry)>>::new();
        for inst in binary.body(naming.source) {
            let entry = Entry::of(self.declarations, inst);
            if let Some(entry) = entry.filter(|it| matches!(it.tag, tag::DECLARE | tag::VALUE)) {
                let call = naming
                    .locations
                    .at(inst.index)
                    .map_or(0, |it| it.inlined_at);
                let key = (entry.word(0).unwrap_or(0), call);
                uses.entry(key).or_default().push((inst.index, entry));
            }
        }
        let mut uses: Vec<_> = uses.into_values().collect();
        uses.sort_by_key(|all| all[0].0);

        let given = self.take_given_names(naming.source);
        let (mut positions, mut objects, mut lost) = (None, Vec::new(), Vec::new());
        for all in &uses {
            let Some(variable) = all[0].1.entry(0).and_then(|it| it.is(tag::LOCAL_VARIABLE)) else {
                continue;
            };
            let location = naming.locations.at(all[0].0).unwrap_or_default();
            let Some(scope) = self.scope_of_variable(naming.scopes, variable, location) else {
                self.name_kernel_object(naming, variable, all[0].1);
                continue;
            };
            let outermost = self.module.scopes_around(scope).last().unwrap_or(scope);
            let head = self.module.scopes[outermost].span;
            let written = variable.site().filter(|_| !variable.is_parameter());
            let declaration = Declaration {
                name: variable.name(),
                span: (written.and_then(|it| self.declaration(it, variable.name())))
                    .unwrap_or(Span::empty(head.file, head.start)),
                scope: Some(scope),
                is_parameter: variable.is_parameter(),
            };
            // Such as the iterators of a `for` over a range.
            if declaration.name.is_empty() || declaration.name.starts_with("__") {
                continue;
            }
            let (function, listing) = (&self.module.functions[naming.id], &self.origins.listing);
            let positions = positions.get_or_insert_with(|| Positions::new(function, listing));
            match self.name_variable(naming, declaration, variable, all, positions) {
                None => lost.push(declaration),
                Some(id) if declaration.name == "this" => objects.push(id),
                Some(_) if scope == naming.scopes.root => {
                    _ = naming.taken.insert(declaration.name.into())
                }
                Some(_) => {}
            }
            if scope != naming.scopes.root {
                self.names_in_calls.insert((scope, declaration.name));
            }
        }
        for this in objects {
            self.name_members(naming, this);
        }
        match uses.is_empty() {
            true => self.keep_given_names(naming, &given),
            false => self.recover(naming, &lost, &given),
        }
    }

    /// The names from `OpName`, which hold only where there is nothing better.
    fn take_given_names(&mut self, function: &Function) -> Vec<(Id, VarId, String)> {
        let own = self.declarations.binary.body(function);
        let own = own.filter_map(|it| Some((it.result, *self.origins.variables.get(&it.result)?)));
        let named =
            own.map(|(id, it)| (id, it, std::mem::take(&mut self.module.variables[it].name)));
        named.filter(|it| !it.2.is_empty()).collect()
    }

    fn name_variable(
        &mut self,
        naming: &mut Naming<'_, 'a>,
        declaration: Declaration,
        variable: Entry<'a>,
        uses: &[(usize, Entry<'a>)],
        positions: &Positions,
    ) -> Option<VarId> {
        let ty = variable.entry(1)?;
        let Some(&(index, declare)) = uses.iter().find(|it| it.1.tag == tag::DECLARE) else {
            let whole = self.source_type(ty)?;
            let assignments = self.assignments(naming.id, whole, uses, positions)?;
            let holder = self.add_variable(None, whole)?;
            let function = &mut self.module.functions[naming.id];
            for (at, offset, part) in assignments {
                naming.additions.store(function, at, holder, offset, part);
            }
            return self.name_object(declaration, ty, holder, vec![0]);
        };
        let expression = Expression::read(declare.entry(2));
        let expression =
            expression.filter(|it| it.fragment.is_none() && declare.operands.len() == 3)?;
        let pointer = declare.word(1)?;
        let (base, mut offsets) = match self.variable_behind(pointer) {
            Some(base) => (base, vec![0]),
            None => {
                let parts = self.parts(pointer)?;
                let &[part @ Part::Value(value)] = &parts[..] else {
                    return None;
                };
                let at = match self.module.functions[naming.id].params().contains(&value) {
                    true => START,
                    false => positions.with_parts(index, &parts)?,
                };
                (self.hold_pointer(naming, at, part)?, vec![0, 0])
            }
        };
        offsets.extend(expression.is_indirect.then_some(0));
        if !self.declarations.binary.is_shader() {
            return self.name_object(declaration, ty, base, offsets);
        }
        let pointee = self.pointee_type(pointer)?;
        self.name_memory(declaration, pointee, base, offsets)
    }

    /// The variable that a pointer is, but for casts.
    fn variable_behind(&self, pointer: Id) -> Option<VarId> {
        let uncast = |&id: &Id| {
            let inst = self.declarations.binary.definition(id).ok()?;
            matches!(
                inst.op,
                Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr
            )
            .then(|| inst.word(0).ok())?
        };
        let mut ids = std::iter::successors(Some(pointer), uncast).take(MAX_DEPTH);
        ids.find_map(|id| self.origins.variables.get(&id).copied())
    }

    /// A reference is another name for what it refers to.
    pub(super) fn name_object(
        &mut self,
        declaration: Declaration,
        ty: Entry<'a>,
        base: VarId,
        mut offsets: Vec<u64>,
    ) -> Option<VarId> {
        offsets.extend(ty.referent().map(|_| 0));
        let own = self.module.variables[base].ty;
        let (within, shown) = match self.shown_part(ty.referent().unwrap_or(ty)) {
            None if offsets == [0] => (0, own),
            found => found?,
        };
        if declaration.name == "this" {
            let class = ty.resolved().and_then(|it| it.entry(0)?.resolved());
            self.classes.extend(class.map(|it| (shown, it)));
        }
        *offsets.last_mut()? += within;
        self.name_memory(declaration, shown, base, offsets)
    }

    /// Names a variable itself if it is all of this memory and has no name yet, and else adds an alias.
    pub(super) fn name_memory(
        &mut self,
        declaration: Declaration,
        ty: TypeId,
        base: VarId,
        offsets: Vec<u64>,
    ) -> Option<VarId> {
        let (types, variable) = (&self.module.types, &mut self.module.variables[base]);
        if offsets == [0] && variable.name.is_empty() && types.size(ty) == types.size(variable.ty) {
            variable.ty = ty;
            declaration.apply(variable);
            return Some(base);
        }
        let id = self.add_variable(Some(declaration), ty)?;
        self.module.aliases.insert(id, Alias { base, offsets });
        Some(id)
    }

    pub(super) fn add_variable(
        &mut self,
        declaration: Option<Declaration>,
        ty: TypeId,
    ) -> Option<VarId> {
        let mut variable = Variable {
            name: String::new(),
            ty,
            space: Space::Private,
            align: self.module.types.align(ty),
            span: self.origins.listing.span(0),
            scope: None,
            is_parameter: false,
            initial: Default::default(),
        };
        declaration.inspect(|it| it.apply(&mut variable));
        // Half of the numbers are left to probes and to the debugger.
        let has_room = self.module.variables.len() < MAX_VARIABLES as usize / 2;
        has_room.then(|| self.module.variables.push(variable))
    }

    /// A variable without a name, in which a pointer is kept.
    pub(super) fn hold_pointer(
        &mut self,
        naming: &mut Naming,
        at: super::values::Position,
        pointer: Part,
    ) -> Option<VarId> {
        let pointee = self.module.types.intern(Type::Void);
        let ty = self.pointer_to(pointee, Space::Generic);
        let function = &self.module.functions[naming.id];
        let is_pointer =
            matches!(pointer, Part::Value(it) if function.values[it] == clstep_ir::Ty::Ptr);
        let holder = is_pointer.then(|| self.add_variable(None, ty))??;
        (naming.additions).store(
            &mut self.module.functions[naming.id],
            at,
            holder,
            0,
            pointer,
        );
        Some(holder)
    }

    pub(super) fn pointer_to(&mut self, pointee: TypeId, space: Space) -> TypeId {
        self.module.types.intern(Type::Pointer {
            pointee,
            space,
            qualifiers: Default::default(),
        })
    }

    /// A method sees its object's members, and a lambda its captures.
    fn name_members(&mut self, naming: &mut Naming<'_, 'a>, this: VarId) {
        let Variable {
            ty, span, scope, ..
        } = self.module.variables[this];
        let (base, path) = match self.module.aliases.get(&this) {
            Some(alias) => (alias.base, [&alias.offsets[..], &[0]].concat()),
            None => (this, vec![0, 0]),
        };
        let mut pending = Vec::from_iter(self.classes.get(&ty).map(|&it| (it, path)));
        for _ in 0..MAX_DEPTH {
            let Some((class, path)) = pending.pop() else {
                return;
            };
            for member in class.members() {
                let mut offsets = path.clone();
                offsets
                    .last_mut()
                    .into_iter()
                    .for_each(|it| *it = it.saturating_add(member.offset / 8));
                let name = match member.name {
                    None | Some("") => {
                        pending.extend(member.ty.resolved().map(|it| (it, offsets)));
                        continue;
                    }
                    // A lambda in a method sees that object's members too.
                    Some("this" | "__this") => {
                        let is_pointer = member.ty.resolved().and_then(|it| it.is(tag::POINTER));
                        offsets.extend(is_pointer.map(|_| 0));
                        let object = is_pointer.map_or(Some(member.ty), |it| it.entry(0));
                        pending.extend(object.and_then(Entry::resolved).map(|it| (it, offsets)));
                        continue;
                    }
                    Some(name) => name,
                };
                let is_new = match scope.filter(|&it| it != naming.scopes.root) {
                    Some(scope) => self.names_in_calls.insert((scope, name)),
                    None => naming.taken.insert(name.into()),
                };
                let is_parameter = false;
                if is_new && !self.is_bit_field(&member) {
                    self.name_object(
                        Declaration {
                            name,
                            span,
                            scope,
                            is_parameter,
                        },
                        member.ty,
                        base,
                        offsets,
                    );
                }
            }
        }
    }

    /// SYCL copies a kernel's arguments into the user's lambda, in a function of its own.
    fn name_kernel_object(
        &mut self,
        naming: &Naming,
        variable: Entry<'a>,
        first: Entry<'a>,
    ) -> Option<VarId> {
        let function = variable.parent()?.function()?;
        let is_object = function.has_flag(flag::ARTIFICIAL) && function.name().starts_with("_ZTS");
        let declare = first
            .is(tag::DECLARE)
            .filter(|_| is_object && !variable.is_parameter())?;
        let (base, ty) = (
            self.variable_behind(declare.word(1)?)?,
            self.source_type(variable.entry(1)?)?,
        );
        let declaration = Declaration {
            name: "captures",
            span: self.module.functions[naming.id].span,
            scope: Some(naming.scopes.root),
            is_parameter: false,
        };
        self.name_memory(declaration, ty, base, vec![0])
    }

    /// With only lines, a variable is taken to be declared where it is first used.
    fn keep_given_names(&mut self, naming: &mut Naming<'_, 'a>, given: &[(Id, VarId, String)]) {
        let (binary, head) = (
            self.declarations.binary,
            self.module.functions[naming.id].span,
        );
        if self.module.sources.is_in_library(head) {
            return;
        }
        let mut first_uses = FxHashMap::default();
        for inst in binary
            .body(naming.source)
            .filter(|it| !binary.is_descriptive(*it))
        {
            let site = naming.locations.at(inst.index).map(|it| it.site);
            if let Some((&id, site)) = inst.operands.first().zip(site.filter(|it| it.line != 0)) {
                first_uses.entry(id).or_insert(site);
            }
        }
        let in_function = |name| Declaration {
            name,
            span: Span::empty(head.file, head.start),
            scope: Some(naming.scopes.root),
            is_parameter: false,
        };
        let mut declarations = Vec::new();
        for (id, variable, name) in given {
            let mut declaration = in_function(name.strip_suffix(".addr").unwrap_or(name));
            // Compilers name their own temporaries so.
            if matches!(declaration.name, "param" | "retval") || declaration.name.contains('.') {
                continue;
            }
            let used = first_uses
                .get(id)
                .and_then(|&it| self.declaration(it, declaration.name));
            declaration.span = used.unwrap_or(self.module.variables[*variable].span);
            declaration.is_parameter = name.ends_with(".addr");
            declarations.push((declaration, Ok(*variable)));
        }
        let parameters = binary
            .body(naming.source)
            .filter(|it| it.op == Op::FunctionParameter);
        for parameter in parameters.filter(|_| binary.is_shader()) {
            if let Some(name) = binary.name(parameter.result).filter(|it| !it.is_empty()) {
                let declaration = Declaration {
                    is_parameter: true,
                    ..in_function(name)
                };
                declarations.push((declaration, Err(parameter.result)));
            }
        }
        for (declaration, target) in declarations {
            naming.taken.insert(declaration.name.into());
            match target {
                Ok(variable) => declaration.apply(&mut self.module.variables[variable]),
                Err(parameter) => _ = self.name_parameter(naming, declaration, parameter),
            }
        }
    }

    /// GLSL passes each parameter as a pointer.
    fn name_parameter(
        &mut self,
        naming: &mut Naming,
        declaration: Declaration,
        id: Id,
    ) -> Option<VarId> {
        let (&[pointer], ty) = (&self.parts(id)?[..], self.pointee_type(id)?) else {
            return None;
        };
        let holder = self.hold_pointer(naming, START, pointer)?;
        self.name_memory(declaration, ty, holder, vec![0, 0])
    }

    /// Slang keeps a variable in memory and yet gives it values, some of which it has dropped.
    fn recover(
        &mut self,
        naming: &mut Naming,
        lost: &[Declaration],
        given: &[(Id, VarId, String)],
    ) {
        let mut by_name = FxHashMap::<&str, Option<VarId>>::default();
        for (_, variable, name) in given {
            by_name
                .entry(name)
                .and_modify(|it| *it = None)
                .or_insert(Some(*variable));
        }
        for declaration in lost.iter().filter(|it| !it.is_parameter) {
            let found = by_name.get(declaration.name).copied().flatten();
            if let Some(id) = found.filter(|&it| self.module.variables[it].name.is_empty()) {
                declaration.apply(&mut self.module.variables[id]);
                naming.taken.insert(declaration.name.into());
            }
        }
    }
}

impl Declaration<'_> {
    pub fn apply(self, variable: &mut Variable) {
        variable.name = self.name.into();
        (variable.span, variable.scope) = (self.span, self.scope);
        variable.is_parameter = self.is_parameter;
    }
}
