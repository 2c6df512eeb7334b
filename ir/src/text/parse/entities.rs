//! The lines of a module that are neither code nor types.

use super::tokens::TokenKind;
use super::types::built_in;
use super::{Entity, Parser, Result};
use crate::{
    Alias, Binding, Build, FileRole, Freedom, Initializer, InlinedCall, Kernel, Language, LineMark,
    Macro, MathFunction, Parameter, Print, PrintArg, Probed, Relocation, Robustness, Scope, Type,
    Variable,
};

impl Parser<'_> {
    pub(super) fn entity(&mut self) -> Result<()> {
        let first = self.next;
        match self.take(TokenKind::Word, "a definition")? {
            "file" => self.file(),
            "line" => self.line_mark(first),
            "build" => self.build(first),
            "enum" => self.enumeration(),
            "typedef" => self.typedef(),
            "struct" => self.record(false),
            "union" => self.record(true),
            "scope" => self.scope(first),
            "macro" => self.macro_definition(),
            "inlined" => self.inlined_call(first),
            "var" => self.variable(first),
            "format" => self.print(Self::format),
            "probe" => self.print(Self::probe),
            "freedom" => self.freedom(),
            "kernel" => self.kernel(),
            "fn" => self.function(first),
            other => self.fail_at(first, format!("`{other}` starts no definition")),
        }
    }

    fn file(&mut self) -> Result<()> {
        let (label, name) = (self.label()?, self.string()?);
        let role = match (self.accept("library"), self.accept("changed")) {
            (true, _) => FileRole::Library,
            (_, true) => FileRole::Changed,
            _ => FileRole::Own,
        };
        let id = if self.peek(0).text == "{" {
            let text = self.braced(Self::string)?.concat();
            self.module.sources.add(name, text)
        } else {
            self.module.sources.add_without_text(name)
        };
        self.module.sources.set_role(id, role);
        self.define(label, Entity::File(id))
    }

    fn line_mark(&mut self, first: usize) -> Result<()> {
        let (line, name, at) = (self.number()?, self.string()?, self.place(first)?);
        let offset = at.start;
        let mark = LineMark { offset, name, line };
        self.module.sources.mark_line(at.file, mark);
        Ok(())
    }

    fn build(&mut self, first: usize) -> Result<()> {
        let version = self.clause("opencl_c", Self::number)?;
        let build = Build {
            language: match version {
                Some(version) => Language::OpenClC(version),
                None if self.accept("shader") => Language::Shader,
                None => Language::Ir,
            },
            is_precompiled: self.accept("precompiled"),
            allows_contraction: self.accept("contraction"),
            allows_flushing: self.accept("flushing"),
            allows_unsafe_math: self.accept("unsafe_math"),
            assumes_finite: self.accept("finite"),
            has_exact_divide_sqrt: self.accept("exact_divide_sqrt"),
        };
        let from = self.place(first)?;
        self.module.builds.set(from, build);
        Ok(())
    }

    fn scope(&mut self, first: usize) -> Result<()> {
        let label = self.label()?;
        let scope = Scope {
            function: self.after("in", Self::function_id)?,
            parent: self.clause("within", Self::scope_id)?,
            macro_generation: self.clause("macros", Self::number)?.unwrap_or(0),
            span: self.place(first)?,
        };
        let id = self.module.scopes.push(scope);
        self.define(label, Entity::Scope(id))
    }

    fn macro_definition(&mut self) -> Result<()> {
        let definition = Macro {
            name: self.string()?,
            definition: self.string()?.into(),
            generations: self.after("from", Self::number)?..self.after("until", Self::number)?,
        };
        self.module.macros.push(definition);
        Ok(())
    }

    fn inlined_call(&mut self, first: usize) -> Result<()> {
        let label = self.label()?;
        let (callee, scope) = (self.function_id()?, self.clause("as", Self::scope_id)?);
        let call = InlinedCall {
            callee,
            outer: self.clause("within", Self::inlined_id)?.unwrap_or_default(),
            span: self.place(first)?,
        };
        let id = self.module.inlined_calls.push(call);
        (self.module.inlined_scopes).extend(scope.map(|scope| (scope, id)));
        self.define(label, Entity::Inlined(id))
    }

    fn variable(&mut self, first: usize) -> Result<()> {
        let label = self.label()?;
        let name = self.name_or(self.tokens[label].text)?;
        let (space, ty) = (self.after(":", Self::space)?, self.ty()?);
        let align = self.clause("align", Self::number)?;
        let alias = self.clause("alias", Self::alias)?;
        let variable = Variable {
            name,
            ty,
            space,
            align: align.unwrap_or_else(|| self.module.types.align(ty)),
            scope: self.clause("in", Self::scope_id)?,
            is_parameter: self.accept("parameter"),
            initial: self.initializer()?,
            span: self.place(first)?,
        };
        let id = self.module.variables.push(variable);
        self.module.aliases.extend(alias.map(|alias| (id, alias)));
        Ok(())
    }

    fn alias(&mut self) -> Result<Alias> {
        Ok(Alias {
            base: self.variable_id()?,
            offsets: self.parenthesized(Self::number)?,
        })
    }

    fn initializer(&mut self) -> Result<Initializer> {
        let bytes = self.clause("=", Self::bytes)?.unwrap_or_default();
        let mut pointers = Vec::new();
        while self.accept("pointer") {
            pointers.push(Relocation {
                offset: self.number()?,
                target: self.variable_id()?,
                addend: self.number()?,
            });
        }
        Ok(Initializer { bytes, pointers })
    }

    fn print(&mut self, read: fn(&mut Self) -> Result<Print>) -> Result<()> {
        let (label, print) = (self.label()?, read(self)?);
        let id = self.module.prints.push(print);
        self.define(label, Entity::Print(id))
    }

    fn format(&mut self) -> Result<Print> {
        let arg = |word| match built_in(word) {
            Some(Type::Scalar(scalar)) => Some(PrintArg::Number { scalar, lanes: 1 }),
            Some(Type::Vector(scalar, lanes)) => Some(PrintArg::Number { scalar, lanes }),
            _ => (word == "ptr").then_some(PrintArg::Pointer),
        };
        let what = "a scalar type, a vector type or `ptr`";
        Ok(Print::Format {
            format: self.bytes()?,
            args: self.parenthesized(|it| it.take_as(TokenKind::Word, what, arg))?,
        })
    }

    fn probe(&mut self) -> Result<Print> {
        let probed = |it: &mut Self| {
            Ok(Probed {
                expression: it.string()?,
                ty: it.after(":", Self::ty)?,
            })
        };
        Ok(Print::Probe {
            index: self.number()?,
            values: self.parenthesized(probed)?,
        })
    }

    fn freedom(&mut self) -> Result<()> {
        let label = self.label()?;
        let sorts = ["function", "multiply_add", "formula", "image_read"];
        let freedom = match self.one_of(&sorts, |word| word)? {
            "function" => Freedom::Function {
                function: self.math_function()?,
                formula: self.clause("within", Self::freedom_id)?,
            },
            "multiply_add" => Freedom::MultiplyAdd,
            "formula" => Freedom::Formula {
                name: self.name()?,
                ulp: self.after("ulp", Self::number)?,
            },
            _ => Freedom::ImageRead {
                name: self.name()?,
                ulp: self.after("ulp", Self::number)?,
                linear_ulp: self.clause("linear", Self::number)?,
            },
        };
        let id = self.module.freedoms.push(freedom);
        self.define(label, Entity::Freedom(id))
    }

    fn math_function(&mut self) -> Result<MathFunction> {
        let finite = |it: &mut Self| {
            let read = |text: &str| text.parse().ok().filter(|ulp: &f64| ulp.is_finite());
            it.take_as(TokenKind::Number, "a finite number", read)
        };
        Ok(MathFunction {
            name: self.name()?,
            scalar: self.scalar()?,
            lanes: self.after("lanes", Self::number)?,
            ulp: self.clause("ulp", finite)?,
            is_basic: self.accept("basic"),
        })
    }

    fn kernel(&mut self) -> Result<()> {
        let label = self.peek(0).text;
        let size = |it: &mut Self| Ok([it.number()?, it.number()?, it.number()?]);
        let kernel = Kernel {
            function: self.function_id()?,
            name: self.name_or(label)?,
            params: self.parenthesized(Self::parameter)?,
            required_group_size: self.clause("group_size", size)?,
            required_sub_group_size: self.clause("sub_group_size", Self::number)?,
            allows_non_uniform_groups: self.accept("non_uniform"),
            robustness: self.accept("shader").then(|| Robustness {
                storage_buffers: self.accept("robust_storage"),
                uniform_buffers: self.accept("robust_uniform"),
                images: self.accept("robust_images"),
            }),
            attributes: self.clause("attributes", Self::string)?.unwrap_or_default(),
        };
        self.module.kernels.push(kernel);
        Ok(())
    }

    fn parameter(&mut self) -> Result<Parameter> {
        Ok(Parameter {
            name: self.name()?,
            ty: self.after(":", Self::ty)?,
            is_restrict: self.accept("restrict"),
            binding: match self.clause("set", Self::number)? {
                Some(set) => Binding::Descriptor {
                    set,
                    binding: self.after("binding", Self::number)?,
                    element: self.clause("element", Self::number)?.unwrap_or(0),
                },
                None if self.accept("push_constants") => Binding::PushConstants,
                None => Binding::Argument,
            },
        })
    }
}
