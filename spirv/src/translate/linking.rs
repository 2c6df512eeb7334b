//! The functions and variables that one module of a program defines and another uses.

use std::collections::hash_map::Entry;

use clstep_ir::{self as ir, FuncId, Space, Span, VarId};
use rustc_hash::FxHashMap;

use super::{Translator, functions};
use crate::names::{LinkageType, Op};
use crate::{Declarations, Error, Id, Result};

/// An id of the module with this index.
type Place = (usize, Id);

/// Each shared entity is made before any module is translated, and filled in by its own.
#[derive(Default)]
pub(super) struct Symbols {
    /// By the definition and by each import.
    pub functions: FxHashMap<Place, FuncId>,
    pub variables: FxHashMap<Place, VarId>,
    /// The definitions among those.
    pub exports: Vec<Place>,
}

impl Symbols {
    pub fn resolve(units: &[Declarations], module: &mut ir::Module) -> Result<Symbols> {
        let mut symbols = Symbols::default();
        if units.len() < 2 {
            return Ok(symbols);
        }
        let named = units.iter().enumerate().flat_map(|(unit, declarations)| {
            let binary = declarations.binary;
            let entities = (binary.instructions())
                .filter(|inst| matches!(inst.op, Op::Function | Op::Variable));
            entities.filter_map(move |it| Some(((unit, it.result), binary.linkage(it.result)?)))
        });
        let named: Vec<_> = named.collect();
        let definitions = definitions(&named)?;
        for (place, (name, _)) in &named {
            match definitions.get(&name[..]) {
                Some(&(defined, _)) if defined != *place => {
                    symbols.join(units, module, name, *place, defined)?;
                }
                _ => {}
            }
        }
        Ok(symbols)
    }

    fn join(
        &mut self,
        units: &[Declarations],
        module: &mut ir::Module,
        name: &str,
        user: Place,
        defined: Place,
    ) -> Result<()> {
        let differs = || Error::Link(format!("they give `{}` two types", name.escape_debug()));
        let [used, definition] =
            [user, defined].map(|(unit, id)| units[unit].binary.definition(id));
        let (used, definition) = (used?, definition?);
        if used.op != definition.op {
            return Err(differs());
        }
        if !self.functions.contains_key(&defined) && !self.variables.contains_key(&defined) {
            self.exports.push(defined);
        }
        if definition.op == Op::Variable {
            let id = *self.variables.entry(defined).or_insert_with(|| {
                let ty = module.types.intern(ir::Type::Void);
                let variable = super::variables::unnamed(ty, Space::Constant, 1, Span::default());
                module.variables.push(variable)
            });
            self.variables.insert(user, id);
            return Ok(());
        }
        let signature = functions::signature(&units[defined.0], definition, false)?;
        if signature != functions::signature(&units[user.0], used, false)? {
            return Err(differs());
        }
        let id = *self.functions.entry(defined).or_insert_with(|| {
            let function = ir::Function::new(name, Span::default(), &signature.0, &signature.1);
            module.functions.push(function)
        });
        if !units[user.0].binary.function(user.1)?.has_body {
            self.functions.insert(user, id);
        }
        Ok(())
    }
}

/// An export overrules the definitions of which any one will do.
fn definitions(
    named: &[(Place, (String, LinkageType))],
) -> Result<FxHashMap<&str, (Place, LinkageType)>> {
    let mut found = FxHashMap::default();
    for &(place, (ref name, linkage)) in named {
        match (found.entry(&name[..]), linkage) {
            (_, LinkageType::Import) => {}
            (Entry::Vacant(room), _) => drop(room.insert((place, linkage))),
            (Entry::Occupied(mut earlier), LinkageType::Export) => {
                let (_, replaced) = earlier.insert((place, linkage));
                if replaced == LinkageType::Export {
                    let name = name.escape_debug();
                    return Err(Error::Link(format!("`{name}` is defined twice")));
                }
            }
            _ => {}
        }
    }
    Ok(found)
}

impl Translator<'_> {
    /// Translates what other modules use of this one.
    pub(super) fn define_exports(&mut self) -> Result<()> {
        let exports = self.program.symbols.exports.iter();
        let own: Vec<Id> = (exports.filter(|it| it.0 == self.unit).map(|it| it.1)).collect();
        for id in own {
            match self.binary.definition(id)?.op {
                Op::Function => self.translate_reached(id, true)?,
                _ => drop(self.static_variable(id)?),
            }
        }
        Ok(())
    }
}
