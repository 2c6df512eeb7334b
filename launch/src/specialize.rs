//! What a launch sets in a SPIR-V module before that is translated.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use clstep_compiler::spirv::names::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};
use clstep_compiler::spirv::{Binary, Declarations, Id, Specializable, shader};
use clstep_ir::Binding;

use crate::contents::parse_hex;
use crate::dispatch::{Place, split_subscript};
use crate::{Description, NamedValue, Spirv};

impl Description {
    /// Takes the values of constants, of which the later wins. Arguments with these names count too.
    pub fn take_constants(&mut self, is_constant: impl Fn(&str) -> bool) -> Vec<NamedValue> {
        let mut all = std::mem::take(&mut self.stored_constants);
        all.extend(self.args.extract_if(.., |it| is_constant(&it.name)));
        all.append(&mut self.constants);
        all
    }

    /// Gives a module its entry point, its constants and the rest of its pipeline's settings.
    pub fn specialize(&mut self) -> Result<()> {
        let Some((name, mut spirv)) = (self.source.as_ref())
            .and_then(|source| Some((source.name.clone(), source.spirv.clone()?)))
        else {
            ensure!(
                self.take_constants(|_| false).is_empty(),
                "only SPIR-V and shaders have specialisation constants; OpenCL C takes -D"
            );
            return Ok(());
        };
        let binary = Binary::from_words(spirv.words.to_vec()).context(name.clone())?;
        let declared = Declarations::new(&binary, &Default::default()).context(name.clone())?;
        let constants = declared.specializable();
        let inputs = input_names(&binary, &declared);
        let given = self.take_constants(|name| {
            binary.is_shader()
                && !inputs.contains(name)
                && constants.iter().any(|it| it.name == name)
        });
        self.input_names.extend(inputs);
        for given in &given {
            let set = set_constant(&mut spirv, &constants, given, self.number.is_some());
            set.with_context(|| format!("the specialisation constant '{}'", given.name))?;
        }
        if binary.is_shader() {
            let mut entries = binary.entry_points.iter();
            let entry = entries.find(|it| self.kernel.as_ref().is_none_or(|name| it.name == *name));
            let sizes = entry.and_then(|it| size_constants(&binary, it.function));
            for (id, size) in sizes
                .into_iter()
                .flatten()
                .zip(self.range.local.iter().flatten())
            {
                if let Some(id) = binary.literal(*id, Decoration::SpecId) {
                    let size = u32::try_from(*size).context("the local size")?;
                    spirv.constants.insert(id, size.to_le_bytes().into());
                }
            }
            spirv.shader.entry = self.kernel.clone().filter(|_| entry.is_some());
            spirv.shader.sub_group_size = self.sub_group_size;
            spirv.shader.robustness = self.robustness;
        }
        let interface =
            shader::reflect(&binary, spirv.shader.entry.as_deref(), &spirv.constants).ok();
        let source = self.source.as_mut().expect("it has a module");
        source.spirv = Some(spirv);
        for given in &self.args {
            let name = given.name.split_inclusive(']').next().unwrap_or_default();
            let (stem, element) = split_subscript(name);
            let mut resources = interface.iter().flat_map(|it| &it.resources);
            let named =
                resources.find(|it| it.name == stem || it.aliases.iter().any(|it| it == stem));
            let named = named.zip(element).map(|(it, element)| Binding::Descriptor {
                set: it.set,
                binding: it.binding,
                element,
            });
            let place = named.or(Place::parse(name).map(|it| it.binding));
            place
                .into_iter()
                .for_each(|place| source.note_descriptor(place));
        }
        Ok(())
    }
}

fn set_constant(
    spirv: &mut Spirv,
    all: &[Specializable],
    given: &NamedValue,
    is_capture: bool,
) -> Result<()> {
    let (id, bytes) = (
        given.name.parse().ok(),
        given.value.word()?.strip_prefix("bytes:"),
    );
    let Some(constant) = all
        .iter()
        .find(|it| it.name == given.name || Some(it.id) == id)
    else {
        // A program may set more constants than its module has.
        if is_capture && bytes.is_some() {
            return Ok(());
        }
        let names = all.iter().map(|it| match it.name.as_str() {
            "" => it.id.to_string(),
            name => format!("{name} ({})", it.id),
        });
        match Vec::from_iter(names).join(", ").as_str() {
            "" => bail!("the module has none"),
            names => bail!("the module has only {names}"),
        }
    };
    let scalar = constant.number.scalar();
    let bytes = match bytes {
        Some(hex) => parse_hex(hex)?,
        None => {
            // Vulkan's `bool` has four bytes.
            let size = if scalar == clstep_ir::Scalar::Bool {
                4
            } else {
                scalar.size()
            };
            given.value.number(scalar)?.to_le_bytes()[..size as usize].into()
        }
    };
    spirv.constants.insert(constant.id, bytes);
    Ok(())
}

/// The constants that make up a shader's group size, unless that is given in literals.
fn size_constants(binary: &Binary, entry: Id) -> Option<&[Id]> {
    let size = Some(BuiltIn::WorkgroupSize as u32);
    let built_in = binary
        .globals()
        .find(|it| binary.literal(it.result, Decoration::BuiltIn) == size);
    (built_in.map(|it| it.operands)).or(binary.mode(entry, ExecutionMode::LocalSizeId))
}

/// The names of all bindings, blocks and members, those that no entry point uses too.
fn input_names(binary: &Binary, declared: &Declarations) -> HashSet<String> {
    let mut names = HashSet::new();
    for variable in binary.globals().filter(|it| it.op == Op::Variable) {
        let is_pushed = variable.operands.first() == Some(&(StorageClass::PushConstant as u32));
        let is_bound = binary
            .literal(variable.result, Decoration::Binding)
            .is_some();
        let block = (declared.type_of(variable.result)).and_then(|ty| declared.pointee(ty));
        if let (true, Ok(block)) = (is_pushed || is_bound, block) {
            let members = (0..).map_while(|member| binary.member_name(block.id, member));
            let own = [variable.result, block.id].map(|id| binary.name(id));
            names.extend(own.into_iter().flatten().chain(members).map(String::from));
        }
    }
    names
}
