//! WGSL, through naga.

mod names;

use std::error::Error;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_compiler::spirv::names::Op;
use clstep_compiler::{Log, Severity};
use clstep_ir::{Scalar, Sources, Span};
use clstep_launch::{BuildLog, Description, NamedValue, Source, number};
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::valid::{Capabilities, ValidationError, ValidationFlags, Validator};
use naga::{AddressSpace, Module, Override, ScalarKind, ShaderStage, TypeInner, WithSpan};

use crate::Purpose;
use crate::instructions::edited;

/// The module has no constants left to specialise: naga gives each `override` its value.
pub fn compile(source: &Source, launch: &mut Description, purpose: Purpose) -> Result<Vec<u32>> {
    ensure!(
        source.options.is_empty(),
        "WGSL has no preprocessor and no build options; --spec sets an `override`"
    );
    let mut module = naga::front::wgsl::parse_str(&source.text).map_err(|error| {
        let text = [error.message()].into_iter().chain(error.notes());
        refusal(source, &Vec::from_iter(text).join("; "), error.labels())
    })?;
    module
        .entry_points
        .retain(|it| it.stage == ShaderStage::Compute);
    ensure!(
        !module.entry_points.is_empty(),
        "{} has no @compute function",
        source.name
    );
    let is_chosen = |it: &naga::EntryPoint| launch.kernel.as_ref() == Some(&it.name);
    if module.entry_points.iter().any(is_chosen) {
        module.entry_points.retain(is_chosen);
    }
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator
        .validate(&module)
        .map_err(|error| invalid(source, &error))?;

    launch.input_names.extend(input_names(&module));
    let mut constants = take_constants(&module, launch)?;
    let (module, info) = loop {
        match process_overrides(&module, &info, None, &constants) {
            Ok(processed) => break processed,
            Err(PipelineConstantError::MissingValue(key)) => {
                let name = find_override(&module, &key).and_then(|it| it.name.as_ref());
                let name = name.unwrap_or(&key).clone();
                ensure!(
                    purpose == Purpose::Listing,
                    "the override '{name}' has no value: give one, as in --spec {name}=1"
                );
                constants.insert(key, 1.0);
                launch.unset_constants.push(name);
            }
            Err(PipelineConstantError::ValidationError(error)) => bail!(invalid(source, &error)),
            Err(error) => bail!("{}: {error}", source.name),
        }
    };
    let mut module = module.into_owned();
    names::keep_in_variables(&mut module, &info);
    let info = validator
        .validate(&module)
        .map_err(|error| invalid(source, &error))?;
    // Without naga's own bounds checks, so that an overrun is found and not hidden.
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        force_loop_bounding: false,
        debug_info: Some(spv::DebugInfo {
            source_code: &source.text,
            file_name: &source.name,
            language: spv::SourceLanguage::WGSL,
        }),
        ..spv::Options::default()
    };
    let words = spv::write_vec(&module, &info, &options, None);
    let words = words.with_context(|| format!("{} cannot be made into SPIR-V", source.name))?;
    // naga puts code that has no place at the file's first character, where no statement can be.
    Ok(edited(&words, Op::Line, |operands| {
        (!operands.ends_with(&[1, 1])).then(|| operands.into())
    }))
}

/// naga leaves out the bindings that no entry point uses.
fn input_names(module: &Module) -> Vec<String> {
    let mut names = Vec::new();
    for (_, variable) in module.global_variables.iter() {
        if variable.binding.is_some() || variable.space == AddressSpace::Immediate {
            names.extend(variable.name.clone());
            if let TypeInner::Struct { members, .. } = &module.types[variable.ty].inner {
                names.extend(members.iter().filter_map(|member| member.name.clone()));
            }
        }
    }
    names
}

fn find_override<'a>(module: &'a Module, name: &str) -> Option<&'a Override> {
    let mut overrides = module.overrides.iter().map(|(_, it)| it);
    overrides.find(|it| {
        it.name.as_deref() == Some(name) || it.id.is_some_and(|id| name.parse() == Ok(id))
    })
}

/// Takes the overrides' values out of a launch, where they may stand among the arguments too.
fn take_constants(module: &Module, launch: &mut Description) -> Result<PipelineConstants> {
    let names = module
        .overrides
        .iter()
        .filter_map(|(_, it)| it.name.as_deref());
    let names = Vec::from_iter(names);
    let given = launch.take_constants(|name| names.contains(&name));
    let constant = |NamedValue { name, value, .. }: NamedValue| {
        let Some(found) = find_override(module, &name) else {
            match names.join(", ").as_str() {
                "" => bail!("--spec {name}: the shader has no override"),
                names => bail!("--spec {name}: the shader's overrides are {names}"),
            }
        };
        let scalar = match module.types[found.ty].inner.scalar_kind() {
            Some(ScalarKind::Bool) => Scalar::Bool,
            Some(ScalarKind::Sint) => Scalar::Int,
            Some(ScalarKind::Uint) => Scalar::UInt,
            _ => Scalar::Double,
        };
        let bits = value
            .number(scalar)
            .with_context(|| format!("--spec {name}"))?;
        let key = found.id.map_or(name, |id| id.to_string());
        Ok((key, number::to_float(scalar, bits)))
    };
    given.into_iter().map(constant).collect()
}

/// naga goes from the function inwards, both in its causes and in its places.
fn invalid(source: &Source, error: &WithSpan<ValidationError>) -> anyhow::Error {
    let first: &dyn Error = error.as_inner();
    let causes = std::iter::successors(Some(first), |&it| it.source());
    let text = causes.last().unwrap_or(first).to_string();
    let innermost = error.spans().last().map(|(span, _)| (*span, ""));
    refusal(source, &text, innermost.into_iter())
}

fn refusal<'a>(
    source: &Source,
    text: &str,
    labels: impl Iterator<Item = (naga::Span, &'a str)>,
) -> anyhow::Error {
    let mut sources = Sources::default();
    let file = sources.add(&source.name, source.text.as_str());
    let labels = labels.filter_map(|(span, label)| {
        let bytes = span.to_range()?;
        let (start, end) = (bytes.start as u32, bytes.end as u32);
        Some((Span { file, start, end }, label.to_owned()))
    });
    let labels = Vec::from_iter(labels);
    let Some(((span, _), others)) = labels.split_first() else {
        return anyhow!("{}: {text}", source.name);
    };
    let mut log = Log::default();
    log.add(&sources, (Severity::Error, text), Some(*span), others);
    BuildLog::from(log).into()
}
