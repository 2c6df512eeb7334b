//! A whole module. Each entity comes before its uses, except records, variables and functions.

use rustc_hash::FxHashMap;

use super::{clause, code, flags, list, place, quoted, word_for};
use crate::text::PERMISSIONS;
use crate::types::Qualifiers;
use crate::{
    Binding, FileRole, Freedom, Kernel, Language, Module, Parameter, Print, PrintArg, Probed, Span,
    Type, TypeId,
};

/// Everything in the module but the blocks that nothing reaches. Numbers follow the order of the
/// text, so they do not depend on how the module was made.
pub fn module(module: &Module) -> String {
    let types = module.types.iter();
    let typedefs = types.filter(|(_, ty)| matches!(ty, Type::Named { .. }));
    let mut printer = Printer {
        module,
        typedefs: typedefs.map(|(id, _)| id).zip(0..).collect(),
        text: String::new(),
    };
    printer.files();
    printer.builds();
    printer.enums();
    printer.typedefs();
    printer.records();
    printer.scopes();
    printer.variables();
    printer.prints();
    printer.freedoms();
    for kernel in &module.kernels {
        printer.kernel(kernel);
    }
    for (id, function) in &module.functions {
        let definition = code::definition(module, function, &|ty| printer.ty(ty));
        printer.text += &format!("\nfn {id} {}{definition}", quoted(&function.name));
    }
    printer.text
}

struct Printer<'a> {
    module: &'a Module,
    /// The number in each typedef's label.
    typedefs: FxHashMap<TypeId, usize>,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn braced(&mut self, head: String, lines: Vec<String>) {
        self.line(head + " {");
        for line in lines {
            self.line(format!("    {line}"));
        }
        self.line("}");
    }

    fn files(&mut self) {
        for (id, file) in self.module.sources.iter() {
            let role = flags(&[
                ("library", file.role == FileRole::Library),
                ("changed", file.role == FileRole::Changed),
            ]);
            let head = format!("file {id} {}{role}", quoted(&file.name));
            if file.has_text() {
                self.braced(head, file.text.split_inclusive('\n').map(quoted).collect());
            } else {
                self.line(head);
            }
            for mark in &file.line_marks {
                let at = place(self.module, Span::empty(id, mark.offset));
                self.line(format!("line {} {}{at}", mark.line, quoted(&mark.name)));
            }
        }
    }

    fn builds(&mut self) {
        for (from, build) in self.module.builds.iter() {
            let language = match build.language {
                Language::Ir => String::new(),
                Language::Shader => " shader".into(),
                Language::OpenClC(version) => format!(" opencl_c {version}"),
            };
            let liberties = flags(&[
                ("precompiled", build.is_precompiled),
                ("contraction", build.allows_contraction),
                ("flushing", build.allows_flushing),
                ("unsafe_math", build.allows_unsafe_math),
                ("finite", build.assumes_finite),
                ("exact_divide_sqrt", build.has_exact_divide_sqrt),
            ]);
            let at = place(self.module, from);
            self.line(format!("build{language}{liberties}{at}"));
        }
    }

    fn enums(&mut self) {
        for (id, declared) in &self.module.types.enums {
            let (name, underlying) = (tag(&declared.name), declared.underlying.name());
            let cases = declared.enumerators.iter();
            let cases = cases.map(|(name, value)| format!("{} = {value}", quoted(name)));
            self.braced(format!("enum {id} {name}: {underlying}"), cases.collect());
        }
    }

    fn typedefs(&mut self) {
        for (id, ty) in self.module.types.iter() {
            if let Type::Named { name, ty, align } = ty {
                let (label, name, ty) = (self.ty(id), quoted(name), self.ty(*ty));
                let align = clause("align", *align);
                self.line(format!("typedef {label} {name} = {ty}{align}"));
            }
        }
    }

    fn records(&mut self) {
        for (id, record) in &self.module.types.records {
            let keyword = if record.is_union { "union" } else { "struct" };
            let block = flags(&[("block", record.is_block), ("closure", record.is_closure)]);
            let head = format!("{keyword} {id} {}{block}", tag(&record.name));
            if !record.is_complete {
                self.line(head);
                continue;
            }
            let fields = record.fields.iter().map(|field| {
                let (name, ty) = (tag(&field.name), self.ty(field.ty));
                let qualifiers = qualifiers(field.qualifiers);
                format!("{name}:{qualifiers} {ty} at {}", field.offset)
            });
            let head = format!("{head} size {} align {}", record.size, record.align);
            self.braced(head, fields.collect());
        }
    }

    fn scopes(&mut self) {
        for (id, scope) in &self.module.scopes {
            let (parent, at) = (
                clause("within", scope.parent),
                place(self.module, scope.span),
            );
            let macros = clause("macros", Some(scope.macro_generation).filter(|&it| it > 0));
            self.line(format!(
                "scope {id} in {}{parent}{macros}{at}",
                scope.function
            ));
        }
        for it in &self.module.macros {
            let (name, definition) = (quoted(&it.name), quoted(&*it.definition));
            let (start, end) = (it.generations.start, it.generations.end);
            self.line(format!(
                "macro {name} {definition} from {start} until {end}"
            ));
        }
        for (id, call) in self.module.inlined_calls.iter() {
            let outer = self.module.inlined_calls[call.outer].map(|_| call.outer);
            let (outer, at) = (clause("within", outer), place(self.module, call.span));
            let mut scopes = self.module.inlined_scopes.iter();
            let scope = clause("as", scopes.find(|it| *it.1 == id).map(|it| it.0));
            self.line(format!("inlined {id} {}{scope}{outer}{at}", call.callee));
        }
    }

    fn variables(&mut self) {
        for (id, variable) in &self.module.variables {
            let (name, space) = (quoted(&variable.name), variable.space.name());
            let mut line = format!("var {id} {name}: {space} {}", self.ty(variable.ty));
            line += &clause("align", Some(variable.align));
            if let Some(alias) = self.module.aliases.get(&id) {
                let offsets = list(&alias.offsets, u64::to_string);
                line += &format!(" alias {} ({offsets})", alias.base);
            }
            line += &clause("in", variable.scope);
            line += &flags(&[("parameter", variable.is_parameter)]);
            let bytes = &variable.initial.bytes;
            line += &clause("=", (!bytes.is_empty()).then(|| quoted(bytes)));
            for it in &variable.initial.pointers {
                line += &format!(" pointer {} {} {}", it.offset, it.target, it.addend);
            }
            self.line(line + &place(self.module, variable.span));
        }
    }

    fn prints(&mut self) {
        let arg = |arg: &PrintArg| match *arg {
            PrintArg::Number { scalar, lanes: 1 } => scalar.name().into(),
            PrintArg::Number { scalar, lanes } => format!("{}{lanes}", scalar.name()),
            PrintArg::Pointer => "ptr".into(),
        };
        for (id, print) in &self.module.prints {
            self.line(match print {
                Print::Format { format, args } => {
                    format!("format {id} {} ({})", quoted(format), list(args, arg))
                }
                Print::Probe { index, values } => {
                    let probed =
                        |it: &Probed| format!("{}: {}", quoted(&it.expression), self.ty(it.ty));
                    format!("probe {id} {index} ({})", list(values, probed))
                }
            });
        }
    }

    fn freedoms(&mut self) {
        for (id, freedom) in &self.module.freedoms {
            let what = match freedom {
                Freedom::Function { function, formula } => format!(
                    "function {} {} lanes {}{}{}{}",
                    quoted(&function.name),
                    function.scalar.name(),
                    function.lanes,
                    clause("ulp", function.ulp),
                    flags(&[("basic", function.is_basic)]),
                    clause("within", *formula)
                ),
                Freedom::MultiplyAdd => "multiply_add".into(),
                Freedom::Formula { name, ulp } => format!("formula {} ulp {ulp}", quoted(name)),
                Freedom::ImageRead {
                    name,
                    ulp,
                    linear_ulp,
                } => {
                    let linear = clause("linear", *linear_ulp);
                    format!("image_read {} ulp {ulp}{linear}", quoted(name))
                }
            };
            self.line(format!("freedom {id} {what}"));
        }
    }

    fn kernel(&mut self, kernel: &Kernel) {
        let params = list(&kernel.params, |param| self.parameter(param));
        let (function, name) = (kernel.function, quoted(&kernel.name));
        let mut line = format!("kernel {function} {name}({params})");
        let size = kernel.required_group_size;
        line += &clause("group_size", size.map(|[x, y, z]| format!("{x} {y} {z}")));
        line += &clause("sub_group_size", kernel.required_sub_group_size);
        line += &flags(&[("non_uniform", kernel.allows_non_uniform_groups)]);
        if let Some(robustness) = kernel.robustness {
            line += &flags(&[
                ("shader", true),
                ("robust_storage", robustness.storage_buffers),
                ("robust_uniform", robustness.uniform_buffers),
                ("robust_images", robustness.images),
            ]);
        }
        let attributes = Some(&kernel.attributes).filter(|text| !text.is_empty());
        self.line(line + &clause("attributes", attributes.map(quoted)));
    }

    fn parameter(&self, param: &Parameter) -> String {
        let binding = match param.binding {
            Binding::Argument => String::new(),
            Binding::Descriptor {
                set,
                binding,
                element,
            } => {
                let element = clause("element", Some(element).filter(|&it| it != 0));
                format!(" set {set} binding {binding}{element}")
            }
            Binding::PushConstants => " push_constants".into(),
        };
        let (name, ty) = (quoted(&param.name), self.ty(param.ty));
        let restrict = flags(&[("restrict", param.is_restrict)]);
        format!("{name}: {ty}{restrict}{binding}")
    }

    fn ty(&self, id: TypeId) -> String {
        let types = &self.module.types;
        match types[id] {
            Type::Pointer {
                pointee,
                space,
                qualifiers: inner,
            } => format!(
                "*{}{} {}",
                space.name(),
                qualifiers(inner),
                self.ty(pointee)
            ),
            Type::Array {
                element,
                length,
                stride,
            } => {
                // A record's size may come later in the text.
                let is_record = matches!(types.resolve(element), Type::Record(_));
                let is_needed = is_record || stride != types.size(element);
                let stride = clause("stride", is_needed.then_some(stride));
                format!("[{length} x {}{stride}]", self.ty(element))
            }
            Type::Record(id) => id.to_string(),
            Type::Enum(id) => id.to_string(),
            Type::Named { .. } => format!("type{}", self.typedefs[&id]),
            Type::Image(shape, permission) => {
                let permission = word_for(&PERMISSIONS, permission);
                format!("{} {permission}", shape.type_name())
            }
            _ => types.name(id),
        }
    }
}

fn tag(name: &Option<String>) -> String {
    name.as_ref().map_or("anonymous".into(), quoted)
}

fn qualifiers(it: Qualifiers) -> String {
    flags(&[("const", it.is_const), ("volatile", it.is_volatile)])
}
