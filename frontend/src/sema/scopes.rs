//! What each name means. Bindings outlive their scopes, so that a debugger can reopen any.

use clstep_ir::{FuncId, Module, ScopeId, Span, Type, TypeId, VarId};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::typing::Qualified;
use crate::location::Loc;
use crate::names::{Names, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Namespace {
    Ordinary,
    /// Structs, unions and enums.
    Tags,
}

#[derive(Clone, Debug)]
pub(super) enum Meaning {
    Variable(VarId, Qualified),
    /// More than one only with the `overloadable` attribute.
    Functions(SmallVec<[FuncId; 2]>),
    Typedef(Qualified),
    Enumerator(i128, TypeId),
    Tag(TypeId),
    /// Its declaration had an error, so its uses need no more.
    Faulty,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub meaning: Meaning,
    pub loc: Loc,
    symbol: Symbol,
    namespace: Namespace,
    /// `None` at program scope.
    scope: Option<ScopeId>,
    hides: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scopes {
    bindings: Vec<Binding>,
    /// For each namespace, the binding that a name has now.
    visible: [SecondaryMap<Symbol, Option<u32>>; 2],
    /// The bindings of the open blocks, and for each block how many came before it.
    live: Vec<u32>,
    open: Vec<(ScopeId, usize)>,
}

impl Scopes {
    pub(super) fn current(&self) -> Option<ScopeId> {
        self.open.last().map(|&(scope, _)| scope)
    }

    /// How many blocks are open. A function's outermost block is the first.
    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    pub(super) fn enter(&mut self, scope: ScopeId) {
        self.open.push((scope, self.live.len()));
    }

    pub(super) fn leave(&mut self) {
        let Some((_, first)) = self.open.pop() else {
            return;
        };
        for index in self.live.drain(first..).rev() {
            let binding = &self.bindings[index as usize];
            self.visible[binding.namespace as usize][binding.symbol] = binding.hides;
        }
    }

    pub(super) fn bind(
        &mut self,
        namespace: Namespace,
        symbol: Symbol,
        loc: Loc,
        meaning: Meaning,
    ) {
        let (index, scope) = (self.bindings.len() as u32, self.current());
        let hides = self.visible[namespace as usize][symbol].replace(index);
        self.bindings.push(Binding {
            meaning,
            loc,
            symbol,
            namespace,
            scope,
            hides,
        });
        self.live.push(index);
    }

    pub(super) fn find(&self, namespace: Namespace, symbol: Symbol) -> Option<&Binding> {
        self.visible[namespace as usize][symbol].map(|index| &self.bindings[index as usize])
    }

    /// The binding, if the innermost scope made it.
    pub(super) fn find_here(&self, namespace: Namespace, symbol: Symbol) -> Option<&Binding> {
        self.find(namespace, symbol)
            .filter(|binding| binding.scope == self.current())
    }

    /// Changes what a visible name means.
    pub(super) fn rebind(&mut self, symbol: Symbol, meaning: Meaning) {
        if let Some(index) = self.visible[Namespace::Ordinary as usize][symbol] {
            self.bindings[index as usize].meaning = meaning;
        }
    }

    /// The visible names of variables, functions, typedefs and enumerators.
    pub(super) fn names(&self) -> impl Iterator<Item = Symbol> {
        let ordinary = self.visible[Namespace::Ordinary as usize].iter();
        ordinary.filter_map(|(symbol, binding)| binding.map(|_| symbol))
    }

    /// The names of a module that another front end has made: its types, and these variables.
    pub fn of_module(
        module: &Module,
        variables: impl Iterator<Item = (String, VarId)>,
        names: &mut Names,
        innermost: ScopeId,
    ) -> Scopes {
        let mut scopes = Scopes::default();
        let mut bind = |name: &str, meaning| {
            let symbol = names.intern(name);
            scopes.bind(Namespace::Ordinary, symbol, Loc::default(), meaning);
        };
        for (id, ty) in module.types.iter() {
            match ty {
                Type::Named { name, .. } => bind(name, Meaning::Typedef(id.into())),
                Type::Enum(cases) => {
                    for (name, value) in &module.types.enums[*cases].enumerators {
                        bind(name, Meaning::Enumerator(*value, id));
                    }
                }
                _ => {}
            }
        }
        for (name, id) in variables {
            bind(&name, Meaning::Variable(id, module.variables[id].ty.into()));
        }
        scopes.enter(innermost);
        scopes
    }

    /// The names that a statement at `at` saw, given its scopes from the innermost outwards.
    pub fn reopen(&self, chain: &[ScopeId], at: Span) -> Scopes {
        let mut reopened = Scopes::default();
        let is_visible = |binding: &&Binding| {
            let declared = binding.loc.span;
            let is_earlier = declared.file != at.file || declared.start <= at.start;
            binding
                .scope
                .is_none_or(|scope| is_earlier && chain.contains(&scope))
        };
        for binding in self.bindings.iter().filter(is_visible) {
            reopened.bind(
                binding.namespace,
                binding.symbol,
                binding.loc,
                binding.meaning.clone(),
            );
        }
        reopened.enter(chain[0]);
        reopened
    }
}
