//! Calls, and the choice among overloads.

use clstep_ir::{FuncId, Op, Scalar, TypeId, Values};

use super::conversions::encloses;
use super::expressions::Rvalue;
use super::scopes::{Meaning, Namespace};
use super::{Lowerer, Reported, Result};
use crate::ast::{ExprId, ExprKind, Name};
use crate::location::Loc;

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub value: Rvalue,
    pub loc: Loc,
}

/// The rank of the conversion that an argument needs, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    Qualified,
    Promotion,
    Conversion,
    Splat,
    OtherPointee,
}

impl Lowerer<'_> {
    pub(super) fn call(&mut self, callee: ExprId, args: &[ExprId], loc: Loc) -> Result<Rvalue> {
        let callee = self.without_parentheses(callee);
        let ExprKind::Name(symbol) = self.ast.exprs[callee].kind else {
            return self.fail(
                self.loc(callee),
                "only a function can be called, by its name",
            );
        };
        let name = Name {
            symbol,
            loc: self.loc(callee),
        };
        let argument = |&arg: &ExprId| {
            Ok(Argument {
                value: self.value(arg)?,
                loc: self.loc(arg),
            })
        };
        let args: Vec<_> = args.iter().map(argument).collect();
        let args = args.into_iter().collect::<Result<Vec<_>>>()?;
        let text = self.text(symbol);
        match self
            .scopes
            .find(Namespace::Ordinary, symbol)
            .map(|binding| binding.meaning.clone())
        {
            Some(Meaning::Functions(overloads)) => self.call_declared(name, &overloads, args, loc),
            Some(Meaning::Faulty) => Err(Reported),
            Some(_) => self.fail(name.loc, format!("`{text}` is not a function")),
            None => self.call_builtin(name, args, loc),
        }
    }

    /// A user's function of a built-in's name adds to that built-in's overloads.
    fn call_declared(
        &mut self,
        name: Name,
        overloads: &[FuncId],
        args: Vec<Argument>,
        loc: Loc,
    ) -> Result<Rvalue> {
        let text = self.text(name.symbol);
        let is_overloadable = self.linker.functions[overloads[0]].is_overloadable;
        let is_builtin = clstep_builtins::is_builtin(text);
        if !is_overloadable && !is_builtin {
            return self.call_function(name, overloads[0], args, loc);
        }
        let fits = |&id: &FuncId| Some((id, self.fits(&self.linker.functions[id].params, &args)?));
        let viable: Vec<_> = overloads.iter().filter_map(fits).collect();
        let is_no_worse = |a: &[Rank], b: &[Rank]| a.iter().zip(b).all(|(a, b)| a <= b);
        let beats_all = |(id, fit): &&(FuncId, Vec<Rank>)| {
            let mut others = viable.iter().filter(|(other, _)| other != id);
            others.all(|(_, other)| is_no_worse(fit, other) && fit != other)
        };
        let best = viable.iter().find(beats_all);
        let is_exact = best.is_some_and(|(_, fit)| fit.iter().all(|&fit| fit <= Rank::Qualified));
        let prefers_builtin = is_overloadable && !is_exact && self.is_exact_builtin(text, &args);
        match best {
            _ if is_builtin && (prefers_builtin || viable.is_empty()) => {
                self.call_builtin(name, args, loc)
            }
            Some(&(id, _)) => self.call_function(name, id, args, loc),
            None => {
                let types: Vec<_> = args.iter().map(|arg| self.name(arg.value.ty)).collect();
                let how_many = if viable.is_empty() {
                    "no"
                } else {
                    "more than one"
                };
                let types = types.join(", ");
                self.fail(
                    loc,
                    format!("{how_many} overload of `{text}` fits ({types})"),
                )
            }
        }
    }

    fn fits(&self, params: &[TypeId], args: &[Argument]) -> Option<Vec<Rank>> {
        let pairs = (params.len() == args.len()).then(|| params.iter().zip(args))?;
        pairs
            .map(|(&param, arg)| self.fit(param, &arg.value))
            .collect()
    }

    fn fit(&self, param: TypeId, arg: &Rvalue) -> Option<Rank> {
        if self.is_same(param, arg.ty) {
            return Some(Rank::Exact);
        }
        if let (Some(to), Some(from)) = (self.number(param), self.scalar(arg.ty)) {
            return Some(match (from, to.scalar) {
                _ if to.is_vector() => Rank::Splat,
                (Scalar::Float, Scalar::Double) | (Scalar::Half, Scalar::Float) => Rank::Promotion,
                (_, Scalar::Int) if from < Scalar::Int => Rank::Promotion,
                _ => Rank::Conversion,
            });
        }
        let to = self.pointer(param)?;
        if self.is_null(arg) {
            return Some(Rank::Conversion);
        }
        let from = self
            .pointer(arg.ty)
            .filter(|from| encloses(to.space, from.space))?;
        let keeps_const = to.qualifiers.is_const || !from.qualifiers.is_const;
        Some(match self.is_same(to.pointee, from.pointee) {
            true if keeps_const && to.space == from.space => Rank::Qualified,
            true if keeps_const => Rank::Promotion,
            false if self.is_void(to.pointee) || self.is_void(from.pointee) => Rank::Conversion,
            _ => Rank::OtherPointee,
        })
    }

    fn call_function(
        &mut self,
        name: Name,
        id: FuncId,
        args: Vec<Argument>,
        loc: Loc,
    ) -> Result<Rvalue> {
        let (wanted, given) = (self.linker.functions[id].params.len(), args.len());
        if wanted != given {
            let (text, plural) = (self.text(name.symbol), if wanted == 1 { "" } else { "s" });
            self.diagnostics.error(
                loc,
                format!("`{text}` takes {wanted} argument{plural}, but gets {given}"),
            );
            if let Some(declared) = self.scopes.find(Namespace::Ordinary, name.symbol) {
                self.diagnostics.note(declared.loc, "its declaration");
            }
            return Err(Reported);
        }
        let result = self.result_type(id);
        let mut operands = Values::new();
        if self.is_aggregate(result) {
            operands.push(self.temporary(result, loc)?.pointer);
        }
        for (index, arg) in args.into_iter().enumerate() {
            let param = self.linker.functions[id].params[index];
            let mut value = self.convert(arg.value, param, arg.loc)?;
            // The copy is made here, so that a faulty read is reported at the call.
            if self.is_aggregate(param) {
                value.lanes[0] = self.spill(&value, arg.loc)?.pointer;
            }
            operands.extend(value.lanes);
        }
        self.at(loc);
        let lanes = self.code.inst(
            Op::Call(id),
            &operands,
            &self.linker.module.functions[id].results,
        );
        Ok(match self.is_aggregate(result) {
            true => Rvalue::single(result, operands[0]),
            false => Rvalue::new(result, lanes),
        })
    }
}
