//! Expressions that come from outside the source: probes, and a debugger's expressions.

use clstep_ir::{
    FileId, FuncId, Function, Op, Print, Probed, ScopeId, Span, Ty, TypeId, Value, Values,
};
use rustc_hash::FxHashSet;

use super::code::Code;
use super::expressions::{Operand, Rvalue};
use super::linker::Linker;
use super::scopes::{Meaning, Namespace, Scopes};
use super::{Dialect, Lowerer, Placement, Reported, Result};
use crate::ast::{Ast, ExprId, ExprKind};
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

/// All that an expression's text is compiled against.
pub(crate) struct Snippet<'a> {
    /// Its unit, and the generation of macros that it sees, as that unit numbers them.
    pub cx: &'a Context,
    pub macro_generation: u32,
    pub dialect: Dialect,
    pub linker: &'a mut Linker,
    pub scopes: &'a mut Scopes,
}

impl Snippet<'_> {
    /// Parses a text, and lets `lower` add it to `code`. An error comes back as its message.
    fn lower<T>(
        &mut self,
        text: &str,
        code: &mut Code,
        lower: impl FnOnce(&mut Lowerer, ExprId) -> Result<T>,
    ) -> std::result::Result<T, String> {
        let (macro_generation, dialect) = (self.macro_generation, self.dialect);
        let (linker, scopes) = (&mut *self.linker, &mut *self.scopes);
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

    /// A function with no parameters that computes a text, and its type.
    pub fn compile(
        mut self,
        text: &str,
        span: Span,
        mode: Mode,
    ) -> std::result::Result<(Function, TypeId), String> {
        let mut code = Code::new(Function::new("expression", span, &[], &[]));
        let (results, ty) = self.lower(text, &mut code, |lowerer, expr| {
            lowerer.lower_for_mode(expr, mode)
        })?;
        code.function.results = results.iter().map(|&result| code.ty(result)).collect();
        code.ret(&results);
        Ok((code.finish(), ty))
    }

    /// A function with no parameters that prints a probe.
    pub fn probe_function(
        self,
        index: usize,
        probe: &Probe,
        labels: &[String],
        span: Span,
    ) -> std::result::Result<Function, String> {
        let mut code = Code::new(Function::new("probe", span, &[], &[]));
        self.print(index, probe, labels, &mut code)?;
        code.ret(&[]);
        Ok(code.finish())
    }

    /// Adds a probe to `code`. Its expressions are evaluated only where its condition holds, and
    /// are printed as their `labels`.
    fn print(
        mut self,
        index: usize,
        probe: &Probe,
        labels: &[String],
        code: &mut Code,
    ) -> std::result::Result<(), String> {
        let end = code.add_block(&[]);
        let go_on_if = |code: &mut Code, holds| {
            let then = code.add_block(&[]);
            code.branch(holds, then, end);
            code.switch_to(then);
        };
        let is_probing = code.value(Op::IsProbing, &[], Ty::Bool);
        go_on_if(code, is_probing);
        if let Some(text) = &probe.condition {
            let holds = self.lower(text, code, |lowerer, expr| lowerer.probe_condition(expr))?;
            go_on_if(code, holds);
        }
        let (mut pointers, mut values) = (Vec::new(), Vec::new());
        for (text, label) in probe.expressions.iter().zip(labels) {
            let (pointer, ty) =
                self.lower(text, code, |lowerer, expr| lowerer.probe_value(expr))?;
            let expression = label.clone();
            pointers.push(pointer);
            values.push(Probed { expression, ty });
        }
        let print = self
            .linker
            .module
            .prints
            .push(Print::Probe { index, values });
        code.value(Op::Print(print), &pointers, Ty::I32);
        code.fall_into(end);
        Ok(())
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
                || !probe.names(
                    &self.cx.sources,
                    loc.span,
                    loc.span.file == FileId::default(),
                )
                || !self.probes.tried.insert((index, function))
            {
                continue;
            }
            let probe = probe.clone();
            // It is lowered into scratch code first, so that a faulty probe leaves nothing in the function.
            let mut scratch = Code::scratch();
            let mut scopes = self.scopes.clone();
            self.at(loc);
            let mut print = |code: &mut Code, scopes: &mut Scopes| {
                let snippet = Snippet {
                    cx: self.cx,
                    macro_generation: loc.macro_generation,
                    dialect: self.dialect,
                    linker: self.linker,
                    scopes,
                };
                snippet.print(index, &probe, &probe.expressions, code)
            };
            let placed =
                print(&mut scratch, &mut scopes).and_then(|()| print(self.code, self.scopes));
            if self.probes.outcomes[index].is_err() {
                self.probes.outcomes[index] = placed.map_err(ProbeError::Invalid);
            }
        }
    }

    fn probe_condition(&mut self, expr: ExprId) -> Result<Value> {
        let loc = self.loc(expr);
        if let ExprKind::Assign(None, ..) = self.ast.exprs[expr].kind {
            return self.fail(loc, "the condition assigns; compare with `==`");
        }
        let value = self.value(expr)?;
        self.truth(&value, loc)
    }

    /// A pointer to a copy of the value, and its type.
    fn probe_value(&mut self, expr: ExprId) -> Result<(Value, TypeId)> {
        let value = self.whole_value(expr)?;
        Ok((self.spill(&value, self.loc(expr))?.pointer, value.ty))
    }
}

impl Linker {
    /// A scope and those around it, from the innermost outwards.
    pub fn scope_chain(&self, innermost: ScopeId) -> Vec<ScopeId> {
        std::iter::successors(Some(innermost), |&scope| self.module.scopes[scope].parent).collect()
    }
}
