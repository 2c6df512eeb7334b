//! Expressions that come from outside the source: probes, and a debugger's expressions.

use clstep_ir::{FuncId, Function, Op, Print, ScopeId, Span, Ty, TypeId, Values};
use rustc_hash::FxHashSet;

use super::code::Code;
use super::expressions::{Operand, Rvalue};
use super::linker::Linker;
use super::scopes::{Meaning, Namespace, Scopes};
use super::{Dialect, Lowerer, Placement, Reported, Result};
use crate::ast::{Ast, ExprId};
use crate::context::Context;
use crate::diagnostics::{Diagnostics, Severity};
use crate::expression::Mode;
use crate::location::Loc;
use crate::parser;
use crate::probe::{Probe, ProbeError};

/// The probes of a build, and what has become of each.
#[derive(Debug, Default)]
pub(crate) struct Probes {
    wanted: Vec<Probe>,
    pub outcomes: Vec<std::result::Result<(), ProbeError>>,
    /// A line prints once, however many statements it has.
    tried: FxHashSet<(usize, FuncId)>,
}

impl Probes {
    pub fn new(wanted: &[Probe]) -> Probes {
        let outcomes = vec![Err(ProbeError::NoStatement); wanted.len()];
        Probes {
            wanted: wanted.to_vec(),
            outcomes,
            tried: FxHashSet::default(),
        }
    }
}

/// An expression's text, and all that it is compiled against.
pub(crate) struct Snippet<'a> {
    pub text: &'a str,
    /// Its unit, and the generation of macros that it sees, as that unit numbers them.
    pub cx: &'a Context,
    pub macro_generation: u32,
    pub dialect: Dialect,
    pub linker: &'a mut Linker,
    pub scopes: &'a mut Scopes,
}

impl Snippet<'_> {
    /// Parses it, and lets `lower` add it to `code`. An error comes back as its message.
    fn lower<T>(
        self,
        code: &mut Code,
        lower: impl FnOnce(&mut Lowerer, ExprId) -> Result<T>,
    ) -> std::result::Result<T, String> {
        let Snippet {
            text,
            macro_generation,
            dialect,
            linker,
            scopes,
            ..
        } = self;
        let mut cx = self.cx.clone();
        cx.diagnostics = Diagnostics::default();
        let tokens = cx.preprocess_snippet("<expression>", text, macro_generation);
        let is_typedef = |symbol| {
            let binding = scopes.find(Namespace::Ordinary, symbol);
            binding.is_some_and(|binding| matches!(binding.meaning, Meaning::Typedef(_)))
        };
        let mut ast = Ast::default();
        let expr = parser::parse_expression(&mut cx, &tokens, &mut ast, &is_typedef);
        let mut diagnostics = std::mem::take(&mut cx.diagnostics);
        let result = expr
            .filter(|_| !diagnostics.has_errors())
            .ok_or(Reported)
            .and_then(|expr| {
                let mut lowerer = Lowerer {
                    ast: &ast,
                    cx: &cx,
                    dialect,
                    placement: Placement::At(code.span),
                    diagnostics: &mut diagnostics,
                    linker,
                    scopes,
                    probes: &mut Probes::default(),
                    code,
                    body: None,
                };
                lower(&mut lowerer, expr)
            });
        match diagnostics
            .iter()
            .find(|each| each.severity == Severity::Error)
        {
            Some(error) => Err(error.message.clone()),
            None => {
                result.map_err(|Reported| "it uses a name whose declaration has an error".into())
            }
        }
    }

    /// A function with no parameters that computes it, and its type.
    pub fn compile(
        self,
        span: Span,
        mode: Mode,
    ) -> std::result::Result<(Function, TypeId), String> {
        let mut code = Code::new(Function::new("expression", span, &[], &[]));
        let (results, ty) = self.lower(&mut code, |lowerer, expr| {
            lowerer.lower_for_mode(expr, mode)
        })?;
        code.function.results = results.iter().map(|&result| code.ty(result)).collect();
        code.ret(&results);
        Ok((code.finish(), ty))
    }
}

impl Lowerer<'_> {
    fn lower_for_mode(&mut self, expr: ExprId, mode: Mode) -> Result<(Values, TypeId)> {
        let loc = self.loc(expr);
        match mode {
            Mode::Condition => {
                let value = self.value(expr)?;
                Ok(([self.truth(&value, loc)?][..].into(), value.ty))
            }
            Mode::Value => self.whole_value(expr).map(|value| (value.lanes, value.ty)),
            Mode::Address => match self.operand(expr)? {
                Operand::Place(place) => match self.start_of(&place) {
                    Some(pointer) => Ok(([pointer][..].into(), place.ty)),
                    None => self.fail(loc, "these components do not lie side by side"),
                },
                Operand::Value(_) => self.fail(loc, "this is only a value, and has no address"),
            },
        }
    }

    /// The value of an expression, in which an array stays an array.
    fn whole_value(&mut self, expr: ExprId) -> Result<Rvalue> {
        let (operand, loc) = (self.operand(expr)?, self.loc(expr));
        let ty = operand.ty();
        self.require_complete(ty, loc)?;
        Ok(Rvalue {
            ty,
            ..self.read(operand, loc)?
        })
    }

    /// Prints the probes that name the line of a statement.
    pub(super) fn place_probes(&mut self, loc: Loc) {
        let Some(function) = self.body.as_ref().map(|body| body.id) else {
            return;
        };
        for index in 0..self.probes.wanted.len() {
            let probe = &self.probes.wanted[index];
            if self.code.is_scratch()
                || !probe.names(&self.cx.sources, loc.span)
                || !self.probes.tried.insert((index, function))
            {
                continue;
            }
            let text = probe.expression.clone();
            // It is lowered into scratch code first, so that a faulty probe leaves nothing in the function.
            let mut scratch = Code::scratch();
            let mut scopes = self.scopes.clone();
            self.at(loc);
            let mut print = |code: &mut Code, scopes: &mut Scopes| {
                let (cx, dialect, linker) = (self.cx, self.dialect, &mut *self.linker);
                let snippet = Snippet {
                    text: &text,
                    cx,
                    macro_generation: loc.macro_generation,
                    dialect,
                    linker,
                    scopes,
                };
                snippet.lower(code, |lowerer, expr| lowerer.print_probe(expr, &text))
            };
            let placed =
                print(&mut scratch, &mut scopes).and_then(|()| print(self.code, self.scopes));
            if self.probes.outcomes[index].is_err() {
                self.probes.outcomes[index] = placed.map_err(ProbeError::Invalid);
            }
        }
    }

    fn print_probe(&mut self, expr: ExprId, text: &str) -> Result<()> {
        let value = self.whole_value(expr)?;
        let copy = self.spill(&value, self.loc(expr))?;
        let print = Print::Probe {
            expression: text.to_owned(),
            ty: value.ty,
        };
        let print = self.linker.module.prints.push(print);
        self.code.value(Op::Print(print), &[copy.pointer], Ty::I32);
        Ok(())
    }
}

impl Linker {
    /// A scope and those around it, from the innermost outwards.
    pub fn scope_chain(&self, innermost: ScopeId) -> Vec<ScopeId> {
        std::iter::successors(Some(innermost), |&scope| self.module.scopes[scope].parent).collect()
    }
}
