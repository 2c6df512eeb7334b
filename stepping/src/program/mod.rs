//! A program as a debugger needs it: with stop points, scopes, and files to list.

mod files;
mod instrument;
mod scopes;
mod sites;
mod stop_points;

use std::path::Path;
use std::sync::Arc;

use clstep_compiler::{Expressions, Linked, Mode};
use clstep_ir::{FuncId, Function, Module, Span, VarId, Verified};
use clstep_runtime::{LaunchError, Program};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use self::files::Files;
pub use self::scopes::Scopes;
pub use self::sites::Site;
pub use self::stop_points::{PointId, PointKind, StopPoint, StopPoints};
use crate::Line;
use crate::expression::Expression;
use crate::timeline::Trap;

pub struct DebugProgram {
    /// The program with the stop points that `instrument` adds.
    pub(crate) instrumented: Arc<Program>,
    /// The last program with breakpoints compiled in, which later launches can use too.
    pub(crate) trapped: Mutex<Option<(Vec<Trap>, Arc<Program>)>>,
    points: StopPoints,
    scopes: Scopes,
    results: FxHashMap<FuncId, VarId>,
    files: Files,
    linked: Linked,
    /// Made when the first expression is compiled.
    expressions: Mutex<Option<Expressions>>,
    compiled: Mutex<FxHashMap<(PointId, String, Mode), Compiled>>,
    sites: Mutex<FxHashMap<Site, Arc<[PointId]>>>,
}

/// An expression, or why it does not compile.
type Compiled = Result<Arc<Expression>, String>;

impl std::fmt::Debug for DebugProgram {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.instrumented.fmt(formatter)
    }
}

impl DebugProgram {
    /// Sources that are not files are written under `folder`.
    pub(crate) fn new(
        program: &Program,
        linked: Linked,
        folder: &Path,
    ) -> Result<DebugProgram, LaunchError> {
        let mut module = program.module().clone();
        let added = instrument::add(&mut module);
        let module =
            Verified::new(module).map_err(|error| LaunchError::Internal(error.to_string()))?;
        let files = Files::new(&module, folder).map_err(|error| {
            let folder = folder.display();
            LaunchError::Invalid(format!(
                "cannot write the kernel's source to {folder}: {error}"
            ))
        })?;
        Ok(DebugProgram {
            points: StopPoints::new(&module, &added.points),
            scopes: Scopes::new(&module),
            instrumented: program.with_module(module)?,
            trapped: Mutex::default(),
            results: added.results,
            files,
            linked,
            expressions: Mutex::default(),
            compiled: Mutex::default(),
            sites: Mutex::default(),
        })
    }

    pub fn module(&self) -> &Module {
        self.instrumented.module()
    }

    pub fn linked(&self) -> &Linked {
        &self.linked
    }

    /// For a private variable, in work-item 0.
    pub fn address_of(&self, variable: VarId) -> u64 {
        self.instrumented.address_of(variable)
    }

    pub fn points(&self) -> &StopPoints {
        &self.points
    }

    pub fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    /// The hidden private variable that holds what a function has returned last.
    pub fn result_variable(&self, function: FuncId) -> Option<VarId> {
        self.results.get(&function).copied()
    }

    /// The file that a debugger lists for a span, and the line in it.
    pub fn locate(&self, span: Span) -> (&Path, u32) {
        self.files.locate(&self.module().sources, span)
    }

    /// Whether a kernel, or anything that it calls, has one of these points.
    pub(crate) fn reaches(&self, kernel: usize, points: &[PointId]) -> bool {
        let called = self.instrumented.functions_of(kernel);
        let mut functions = self.points.functions().iter();
        functions.any(|(id, own)| called.contains(id) && points.iter().any(|it| own.contains(it)))
    }

    /// As `FILE:LINE`, without folders.
    pub fn name_line(&self, point: PointId) -> String {
        let (path, line) = self.locate(self.points[point].span);
        format!("{}:{line}", path.file_name().unwrap_or_default().display())
    }

    /// Where a breakpoint on a line stops. Its file may be named as in findings, or as listed.
    pub fn points_on(&self, line: &Line) -> impl Iterator<Item = PointId> {
        let is_on_line = |point: &StopPoint| {
            let named = self.module().sources.position(point.span);
            let (path, number) = self.locate(point.span);
            line.is(named.file, named.line) || (line.file.is_some() && line.is(path, number))
        };
        let points = self.points.iter().filter(move |(_, point)| {
            !matches!(point.kind, PointKind::Return(_)) && is_on_line(point)
        });
        points.map(|(id, _)| id)
    }

    /// The point whose names and macros an expression at `point` sees.
    pub fn naming_point(&self, point: PointId) -> &StopPoint {
        match self.points[point].kind {
            // An entry is at the function's name, which comes before its parameters.
            PointKind::Entry => &self.points[point.next()],
            _ => &self.points[point],
        }
    }

    /// A point, and then one for each inlined call that it lies in.
    pub fn with_inlined_calls(&self, point: PointId) -> impl Iterator<Item = PointId> {
        let module = self.module();
        let scopes = std::iter::successors(Some(self.points[point].scope), |&scope| {
            module.scopes[scope].parent
        });
        let calls = scopes.filter_map(move |scope| {
            let call = module.inlined_calls[*module.inlined_scopes.get(&scope)?]?;
            let (caller, line) = (module.scopes[scope].parent?, self.locate(call.span));
            let entry = self.points.entry_of(point).as_u32();
            (entry..self.points.count())
                .map(PointId::from_u32)
                .find(|&it| {
                    self.points[it].scope == caller && self.locate(self.points[it].span) == line
                })
        });
        std::iter::once(point).chain(calls)
    }

    /// The function whose source a point lies in, which may have been inlined.
    pub fn function_at(&self, point: PointId) -> &Function {
        let (module, scope) = (self.module(), self.points[point].scope);
        let outermost = module.scopes_around(scope).last().unwrap_or(scope);
        let call = module.inlined_scopes.get(&outermost);
        let inlined = call.and_then(|&call| Some(module.inlined_calls[call]?.callee));
        &module.functions[inlined.unwrap_or(module.scopes[scope].function)]
    }

    /// Compiles an expression as if it stood at a stop point.
    pub(crate) fn compile(
        &self,
        text: &str,
        point: PointId,
        mode: Mode,
    ) -> Result<Expression, String> {
        let mut expressions = self.expressions.lock();
        let expressions = expressions.get_or_insert_with(|| Expressions::new(&self.linked));
        let &StopPoint { scope, span, .. } = self.naming_point(point);
        let compiled = expressions.compile(text, scope, span, mode)?;
        Ok(Expression::new(
            compiled,
            expressions.module(),
            &self.linked.module,
        ))
    }

    /// Compiles an expression once, however often the launch is resumed.
    pub(crate) fn compile_once(&self, text: &str, point: PointId, mode: Mode) -> Compiled {
        let compile = || self.compile(text, point, mode).map(Arc::new);
        let mut compiled = self.compiled.lock();
        let known = compiled.entry((point, text.into(), mode));
        known.or_insert_with(compile).clone()
    }

    pub(crate) fn condition(&self, text: &str, point: PointId) -> Compiled {
        self.compile_once(text, point, Mode::Condition)
    }

    /// Says why a condition does not compile at a point.
    pub fn check_condition(&self, text: &str, point: PointId) -> Result<(), String> {
        self.condition(text, point).map(drop)
    }
}
