//! Checks the types of a syntax tree and lowers it to IR, in one walk.
//!
//! - Every variable lives in memory, so a value never outlives its expression.
//! - Constants are a by-product of lowering (see [`code`]): a constant expression is lowered like
//!   any other, into code that is thrown away.
//! - An error abandons its statement or declarator, and the walk goes on with the next.

mod attributes;
mod builtin_calls;
mod calls;
mod code;
mod conversions;
mod declarators;
mod expressions;
mod functions;
mod init_writer;
mod initializers;
mod jumps;
mod linker;
mod logic;
mod operators;
mod paths;
mod places;
mod predeclared;
mod printf;
mod prototypes;
mod scopes;
mod snippets;
mod specifiers;
mod statements;
mod swizzle;
mod tags;
mod typing;
mod variables;
mod vectors;

use std::fmt::Display;

use clstep_ir::{FileId, Space, Span, Types};

use crate::ast::{Ast, Item};
use crate::context::Context;
use crate::diagnostics::Diagnostics;
use crate::limits::MAX_CODE_SIZE;
use crate::location::Loc;
use crate::names::Symbol;
use crate::options::Standard;
use crate::source::{Parsed, Source};
use code::Code;
use functions::Body;
pub(crate) use linker::{Linker, Signatures};
pub(crate) use predeclared::is_builtin_type;
pub(crate) use scopes::Scopes;
pub(crate) use snippets::{Probes, Snippet};

/// An error that is already among the diagnostics.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Result<T> = std::result::Result<T, Reported>;

/// The rules that depend on the version of the language, the options and the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    standard: Standard,
    has_generic_space: bool,
    has_global_variables: bool,
    has_double_literals: bool,
    /// Whether `sub_group_reduce_add` and its kin take `char` and `short` without promoting them.
    has_narrow_collectives: bool,
    allows_non_uniform_groups: bool,
}

impl Dialect {
    pub fn of(source: &Source) -> Dialect {
        let Source {
            options, target, ..
        } = source;
        let standard = options.standard;
        let has = |feature| {
            standard == Standard::Cl2_0 || standard == Standard::Cl3_0 && target.has(feature)
        };
        Dialect {
            standard,
            has_generic_space: has("__opencl_c_generic_address_space"),
            has_global_variables: has("__opencl_c_program_scope_global_variables"),
            has_double_literals: !options.single_precision_constant && target.has("cl_khr_fp64"),
            has_narrow_collectives: target.has("cl_khr_subgroup_extended_types"),
            allows_non_uniform_groups: standard >= Standard::Cl2_0
                && !options.uniform_work_group_size,
        }
    }

    /// Where a pointer points when the source does not say.
    fn default_pointee_space(self) -> Space {
        if self.has_generic_space {
            Space::Generic
        } else {
            Space::Private
        }
    }
}

/// How the places of one syntax tree appear in the module.
#[derive(Clone, Copy, Debug)]
enum Placement {
    /// The unit's files follow this many of other units.
    AfterFiles(u32),
    /// A snippet, whose text the module does not hold, stands wholly at one place.
    At(Span),
}

struct Lowerer<'a> {
    ast: &'a Ast,
    cx: &'a Context,
    dialect: Dialect,
    placement: Placement,
    diagnostics: &'a mut Diagnostics,
    linker: &'a mut Linker,
    scopes: &'a mut Scopes,
    probes: &'a mut Probes,
    code: &'a mut Code,
    /// The function that is being defined.
    body: Option<Body>,
}

impl Linker {
    /// Adds a unit's definitions to the module, and gives the names that it declares.
    pub fn add_unit(
        &mut self,
        unit: &Parsed,
        probes: &mut Probes,
        diagnostics: &mut Diagnostics,
    ) -> Scopes {
        let Parsed {
            source, cx, ast, ..
        } = unit;
        let mut scopes = Scopes::default();
        let mut lowerer = Lowerer {
            ast,
            cx,
            dialect: Dialect::of(source),
            placement: Placement::AfterFiles(self.add_sources(unit)),
            diagnostics,
            linker: self,
            scopes: &mut scopes,
            probes,
            code: &mut Code::scratch(),
            body: None,
        };
        for item in &ast.items {
            if lowerer.diagnostics.is_full() {
                break;
            }
            match *item {
                Item::Declaration(declaration) => lowerer.declaration(declaration),
                Item::Function { head, body } => lowerer.function_definition(head, body),
            }
        }
        scopes
    }
}

impl<'a> Lowerer<'a> {
    fn fail<T>(&mut self, loc: Loc, message: impl Display) -> Result<T> {
        self.diagnostics.error(loc, message);
        Err(Reported)
    }

    fn warn(&mut self, loc: Loc, message: impl Display) {
        self.diagnostics.warning(loc, message);
    }

    fn text(&self, symbol: Symbol) -> &'a str {
        &self.cx.names[symbol]
    }

    fn types(&self) -> &Types {
        &self.linker.module.types
    }

    fn span(&self, loc: Loc) -> Span {
        match self.placement {
            Placement::At(span) => span,
            Placement::AfterFiles(count) => Span {
                file: FileId::from_u32(loc.span.file.as_u32() + count),
                ..loc.span
            },
        }
    }

    /// Sets the span of the instructions that follow.
    fn at(&mut self, loc: Loc) {
        self.code.span = self.span(loc);
    }

    fn check_code_size(&mut self, loc: Loc) -> Result<()> {
        if self.linker.code_size + self.code.size() <= MAX_CODE_SIZE {
            return Ok(());
        }
        if self.diagnostics.has_errors() {
            return Err(Reported);
        }
        self.fail(
            loc,
            format!("the program is too large: it has over {MAX_CODE_SIZE} operations"),
        )
    }

    /// Lowers what is never run, such as the operand of `sizeof`.
    fn unevaluated<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let code = std::mem::replace(self.code, Code::scratch());
        let result = lower(self);
        *self.code = code;
        result
    }
}
