//! Gives a kernel's parameters their names and types, and lets a debugger see them.

use clstep_ir::{Kernel, Span, Type, TypeId, Types};
use rustc_hash::FxHashSet;

use super::Reader;
use super::entries::{Entry, tag};
use super::values::{Part, START, parameter_values};
use super::variables::{Declaration, Naming};
use crate::Function;

/// SYCL names each parameter after the capture that it fills.
const SYCL_PREFIX: &str = "_arg_";
/// The whole lambda, where SYCL's code around it passes that on.
const SYCL_OBJECTS: [&str; 2] = ["KernelFunc", "_SYCLKernel"];

impl<'a> Reader<'a> {
    pub(super) fn name_parameters(&mut self, kernel: usize, function: &Function) {
        let mut body = self.declarations.binary.body(function);
        let own = body.find_map(|inst| {
            let scope = Entry::of(self.declarations, inst)?.is(tag::SCOPE)?;
            scope
                .entry(0)?
                .function()
                .filter(|_| scope.word(1).is_none())
        });
        let variables = own.and_then(|it| self.variables_of.remove(&it.id));
        let (declared, locals): (Vec<_>, Vec<_>) = variables
            .into_iter()
            .flatten()
            .partition(Entry::is_parameter);
        let object = locals.first().and_then(|it| it.entry(1)?.resolved());
        let typed = |parameter: &Entry<'a>| {
            let own = parameter.entry(1).and_then(|ty| self.source_type(ty));
            // SYCL passes a struct with pointers in a type that it does not describe.
            let capture = || match parameter.name().strip_prefix(SYCL_PREFIX)? {
                "_SYCLKernel" => object,
                name => Some(object?.members().find(|it| it.name == Some(name))?.ty),
            };
            (
                parameter.name(),
                own.or_else(|| self.source_type(capture()?)),
            )
        };
        let declared: Vec<(&str, Option<TypeId>)> = declared.iter().map(typed).collect();
        self.finish_types();

        let (types, Kernel { params, .. }) =
            (&mut self.module.types, &mut self.module.kernels[kernel]);
        let suits = |param: usize, index: usize| {
            declared[index]
                .1
                .is_some_and(|it| is_passed_alike(types, params[param].ty, it))
        };
        let pairs = match params.len() == declared.len() {
            true => (0..params.len()).map(|it| (it, it)).collect(),
            false => surviving(params.len(), declared.len(), suits),
        };
        let mut names = FxHashSet::default();
        for (param, index) in pairs {
            let (param, (name, ty)) = (&mut params[param], declared[index]);
            let name = match name.strip_prefix(SYCL_PREFIX) {
                Some(object) if SYCL_OBJECTS.contains(&object) => "captures",
                capture => capture.unwrap_or(name),
            };
            // An accessor's ranges and offset have the name of its pointer.
            let mut numbered = (1..).map(|it| {
                if it == 1 {
                    name.into()
                } else {
                    format!("{name}_{it}")
                }
            });
            let unique: Option<String> = numbered.find(|it: &String| names.insert(it.clone()));
            param.name = unique
                .filter(|_| !name.is_empty())
                .unwrap_or(param.name.clone());
            let Some(ty) = ty.filter(|&it| is_passed_alike(types, param.ty, it)) else {
                continue;
            };
            param.ty = match (types.resolve(param.ty), types.resolve(ty)) {
                (Type::Pointer { .. }, &Type::Pointer { pointee, .. })
                    if is_opaque(types, pointee) =>
                {
                    continue;
                }
                (
                    &Type::Pointer { space, .. },
                    &Type::Pointer {
                        pointee,
                        qualifiers,
                        ..
                    },
                ) => types.intern(Type::Pointer {
                    pointee,
                    space,
                    qualifiers,
                }),
                (Type::Record(_), Type::Record(_)) => ty,
                // SYCL passes an `id` or a `range` as a struct.
                (Type::Record(_), _) => continue,
                _ => ty,
            };
        }
    }

    /// Shows the parameters that have no variable, as in optimised code.
    pub(super) fn hold_parameters(&mut self, naming: &mut Naming<'_, 'a>, kernel: usize) {
        let params = self.module.kernels[kernel].params.clone();
        let function = &self.module.functions[naming.id];
        let values = parameter_values(&self.module.types, function, params.iter().map(|it| it.ty));
        let span = Span::empty(function.span.file, function.span.start);
        for (param, values) in params.iter().zip(values) {
            let declaration = Declaration {
                name: &param.name,
                span,
                scope: Some(naming.scopes.root),
                is_parameter: true,
            };
            if param.name.is_empty() || !naming.taken.insert(param.name.clone()) {
                continue;
            }
            if let Type::Record(id) = *self.module.types.resolve(param.ty) {
                let record = self.module.types.records[id].clone();
                let holder = self.hold_pointer(naming, START, Part::Value(values[0]));
                match holder {
                    Some(holder) if record.is_closure => {
                        self.name_fields(naming, declaration, &record, holder)
                    }
                    Some(holder) => _ = self.name_memory(declaration, param.ty, holder, vec![0, 0]),
                    None => {}
                }
            } else if let Some(holder) = self.add_variable(Some(declaration), param.ty) {
                let function = &mut self.module.functions[naming.id];
                for (lane, &value) in (0..).zip(&values) {
                    let offset = lane * u64::from(function.values[value].size());
                    (naming.additions).store(function, START, holder, offset, Part::Value(value));
                }
            }
        }
    }
}

fn is_opaque(types: &Types, ty: TypeId) -> bool {
    matches!(*types.resolve(ty), Type::Record(id) if !types.records[id].is_complete)
}

/// Whether a parameter as the code takes it can have this type in the source.
fn is_passed_alike(types: &Types, passed: TypeId, declared: TypeId) -> bool {
    let lanes = |ty| match *types.resolve(ty) {
        Type::Scalar(scalar) => Some((scalar.ty(), 1)),
        Type::Enum(id) => Some((types.enums[id].underlying.ty(), 1)),
        Type::Vector(scalar, lanes) => Some((scalar.ty(), lanes)),
        _ => None,
    };
    match (types.resolve(passed), types.resolve(declared)) {
        (Type::Pointer { .. }, Type::Pointer { .. }) => true,
        (Type::Record(_), Type::Pointer { .. }) => false,
        // A plain number is passed as one, but a class that stands for a number is not.
        (Type::Record(_), Type::Scalar(_)) if !types.name(declared).contains('<') => false,
        (Type::Record(_), _) => types.size(passed) == types.size(declared),
        _ => lanes(passed).is_some() && lanes(passed) == lanes(declared),
    }
}

/// An optimiser drops the parameters that are not used, and the rest keep their order. Pairs those
/// for which the earliest and the latest match are the same.
fn surviving(
    passed: usize,
    declared: usize,
    suits: impl Fn(usize, usize) -> bool,
) -> Vec<(usize, usize)> {
    let (mut forwards, mut backwards) = (0..declared, (0..declared).rev());
    let earliest =
        (0..passed).map_while(|param| Some((param, forwards.find(|&it| suits(param, it))?)));
    let latest = (0..passed)
        .rev()
        .map_while(|param| Some((param, backwards.find(|&it| suits(param, it))?)));
    let latest: FxHashSet<_> = latest.collect();
    earliest.filter(|pair| latest.contains(pair)).collect()
}
