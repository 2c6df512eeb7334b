//! Expressions and probes for a module that another front end has made, from C++ or a shader.
//!
//! They are OpenCL C over the module's own variables and source types. The commonest spellings of
//! those other languages are rewritten first.

mod probes;
mod syntax;

use clstep_ir::{Language, Module, ScopeId, Span, VarId};
use rustc_hash::FxHashMap;

pub use self::probes::add_probes;
use crate::context::Context;
use crate::expression::{Expression, Mode};
use crate::options::Standard;
use crate::sema::{Dialect, Linker, Scopes, Signatures, Snippet};
use crate::source::Source;
use crate::stack::with_large_stack;

/// A copy of a module, which grows by the temporaries, types and built-ins that expressions need.
pub struct ForeignExpressions {
    linker: Linker,
}

impl ForeignExpressions {
    pub fn new(module: Module) -> ForeignExpressions {
        ForeignExpressions {
            linker: Linker::resume(module, &Signatures::default()),
        }
    }

    pub fn module(&self) -> &Module {
        &self.linker.module
    }

    /// Compiles `text` as if it stood just before the statement at `at`.
    pub fn compile(
        &mut self,
        text: &str,
        scope: ScopeId,
        at: Span,
        mode: Mode,
    ) -> Result<Expression, String> {
        let (function, ty) = self.with_names(&[text], scope, at, |snippet, texts| {
            snippet.compile(&texts[0], at, mode)
        })?;
        let verified = self.module().verify_function(&function);
        verified.map_err(|error| error.to_string())?;
        Ok(Expression { function, ty })
    }

    /// Gives `compile` the names of a place, and the texts as OpenCL C.
    fn with_names<T: Send>(
        &mut self,
        texts: &[&str],
        scope: ScopeId,
        at: Span,
        compile: impl FnOnce(Snippet, Vec<String>) -> Result<T, String> + Send,
    ) -> Result<T, String> {
        let module = &self.linker.module;
        let mut source = Source::new("", "");
        source.options.standard = Standard::Cl3_0;
        source.options.single_precision_constant =
            module.builds.at(at).language == Language::Shader;
        let mut cx = Context::new(&source.options, &source.target);

        let variables = visible(module, scope, at);
        let rewrite = |text: &&str| syntax::rewrite(text, module, &variables);
        let texts: Vec<String> = texts.iter().map(rewrite).collect::<Result<_, _>>()?;
        let named = variables.iter();
        let named = named.map(|(name, &id)| (syntax::spelling(name), id));
        let mut scopes = Scopes::of_module(module, named, &mut cx.names, scope);
        let snippet = Snippet {
            cx: &cx,
            macro_generation: 0,
            dialect: Dialect::of(&source),
            linker: &mut self.linker,
            scopes: &mut scopes,
        };
        let compiled = with_large_stack(|| compile(snippet, texts));
        self.linker.define_dynamic_prints();
        let compiled = compiled.map_err(|failure| failure.to_string())?;
        compiled.map_err(|message| message.replace(syntax::ESCAPE, ""))
    }
}

/// The variable that each name stands for at a place.
fn visible(module: &Module, scope: ScopeId, at: Span) -> FxHashMap<&str, VarId> {
    let scopes: Vec<_> = module
        .scopes_around(scope)
        .map(Some)
        .chain([None])
        .collect();
    let named = module.variables.iter().filter(|it| !it.1.name.is_empty());
    let mut found: Vec<_> = named
        .filter(|(_, variable)| variable.scope.is_none() || variable.is_declared_by(at))
        .filter_map(|(id, variable)| {
            let distance = scopes.iter().position(|&it| it == variable.scope)?;
            Some((distance, variable.name.as_str(), id))
        })
        .collect();
    found.sort_by_key(|&(distance, ..)| std::cmp::Reverse(distance));
    found.into_iter().map(|(_, name, id)| (name, id)).collect()
}
