//! Which variables a place can name.

use clstep_ir::{Module, ScopeId, Span, VarId, Variable};
use cranelift_entity::SecondaryMap;

/// The named variables of a module, by scope, in order of declaration.
pub struct Scopes {
    in_scope: SecondaryMap<ScopeId, Vec<VarId>>,
    at_program_scope: Vec<VarId>,
}

impl Scopes {
    pub(super) fn new(module: &Module) -> Scopes {
        let (mut in_scope, mut at_program_scope) = (SecondaryMap::<_, Vec<_>>::new(), Vec::new());
        for (id, variable) in &module.variables {
            match variable.scope {
                _ if variable.name.is_empty() => {}
                Some(scope) => in_scope[scope].push(id),
                None => at_program_scope.push(id),
            }
        }
        Scopes {
            in_scope,
            at_program_scope,
        }
    }

    pub fn at_program_scope(&self) -> &[VarId] {
        &self.at_program_scope
    }

    pub fn declared_in(&self, scope: ScopeId) -> &[VarId] {
        &self.in_scope[scope]
    }

    /// Whether an enclosing scope has a variable of the same name. Where a module tells no blocks
    /// apart, an earlier one of its own scope may have it too.
    pub fn shadows(&self, module: &Module, id: VarId) -> bool {
        let variable = &module.variables[id];
        let own = variable.scope.into_iter();
        let outer = own.flat_map(|scope| module.scopes_around(scope));
        let mut others = outer.flat_map(|scope| self.declared_in(scope));
        others.any(|&other| {
            let Variable { name, scope, .. } = &module.variables[other];
            *name == variable.name && (*scope != variable.scope || other < id)
        })
    }

    /// The parameters and local variables that a place can name, outermost first.
    pub fn visible(&self, module: &Module, scope: ScopeId, place: Span) -> Vec<VarId> {
        let mut names = rustc_hash::FxHashSet::default();
        let mut visible: Vec<VarId> = module
            .scopes_around(scope)
            .flat_map(|scope| self.declared_in(scope).iter().rev().copied())
            .filter(|&id| module.variables[id].is_declared_by(place))
            .filter(|&id| names.insert(&module.variables[id].name))
            .collect();
        visible.reverse();
        visible
    }
}
