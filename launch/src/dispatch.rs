//! What a Vulkan dispatch has beyond an OpenCL launch.
//!
//! A layer knows descriptors, and the emulator knows parameters. Only the translated shader says
//! which is which, so a snapshot is made and saved without it, and arranged just before it runs.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result};
use clstep_ir::{Binding, Kernel, Module, Parameter, Type, Types};

use crate::{Arg, Range, Signature, Snapshot, Source};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    pub groups: [u32; 3],
    /// The id of the first group.
    pub base: [u32; 3],
    /// Where each of the snapshot's arguments is bound.
    pub bindings: Vec<Binding>,
}

impl Dispatch {
    /// Its invocations, without the last dimensions if it does not use them.
    pub(crate) fn range(&self, shader: &Kernel) -> Result<Range> {
        let size = (shader.required_group_size).context("the shader has no group size")?;
        let scaled =
            |counts: [u32; 3]| [0, 1, 2].map(|at| size[at].saturating_mul(counts[at].into()));
        let (global, offset) = (scaled(self.groups), scaled(self.base));
        let last = (0..3).rfind(|&at| global[at] != 1 || offset[at] != 0);
        let used = |sizes: [u64; 3]| sizes[..=last.unwrap_or(0)].to_vec();
        Ok(Range {
            global: used(global),
            local: Some(used(size)),
            offset: used(offset),
        })
    }
}

impl Snapshot {
    /// A dispatch with nothing bound yet.
    pub fn of_dispatch(source: Source, entry: &str, groups: [u32; 3], base: [u32; 3]) -> Snapshot {
        Snapshot {
            source: Some(source),
            kernel: entry.into(),
            dispatch: Some(Dispatch {
                groups,
                base,
                bindings: Vec::new(),
            }),
            ..Snapshot::default()
        }
    }

    /// Has messages call a dispatch's shader by this name, in place of its entry point's.
    pub fn name_shader(&mut self, name: &str) {
        if let Some(spirv) = self.source.as_mut().and_then(|it| it.spirv.as_mut()) {
            let entry = std::mem::replace(&mut self.kernel, name.into());
            spirv.shader.entry.get_or_insert(entry);
            spirv.shader.name = Some(name.into());
        }
    }

    /// Adds a descriptor or the push constants. A combined image sampler is two arguments.
    pub fn bind(&mut self, place: Binding, arg: Arg) {
        if let Some(source) = &mut self.source {
            source.note_descriptor(place);
        }
        self.dispatch.get_or_insert_default().bindings.push(place);
        self.args.push(arg);
    }

    /// Gives a dispatch its range, and one argument for each of the shader's parameters. What was
    /// not bound is null, or zero.
    pub fn arrange(&mut self, module: &Module) -> Result<()> {
        let Some(dispatch) = &mut self.dispatch else {
            return Ok(());
        };
        let Signature { kernel, types, .. } = Signature::find(module, Some(&self.kernel))?;
        self.range = dispatch.range(kernel)?;
        let bound = dispatch.bindings.iter().zip(self.args.drain(..));
        let mut bound: HashMap<_, _> = bound
            .map(|(&binding, arg)| (Place::of_arg(binding, &arg), arg))
            .collect();
        let arg_for = |param: &Parameter| {
            let arg = bound.remove(&Place::of_parameter(types, param));
            match (param.binding, arg) {
                (Binding::PushConstants, arg) => {
                    let mut bytes = match arg {
                        Some(Arg::Value(bytes)) => bytes,
                        _ => Vec::new(),
                    };
                    bytes.resize(types.size(param.ty) as usize, 0);
                    Arg::Value(bytes)
                }
                (_, arg) => arg.unwrap_or(Arg::Null),
            }
        };
        self.args = kernel.params.iter().map(arg_for).collect();
        dispatch.bindings = kernel.params.iter().map(|param| param.binding).collect();
        Ok(())
    }
}

/// One input of a shader, apart from any name: `push`, `0.2`, `0.2[5]` or `0.2[5].sampler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub binding: Binding,
    pub is_sampler: bool,
}

impl Place {
    pub fn of_arg(binding: Binding, arg: &Arg) -> Place {
        Place {
            binding,
            is_sampler: matches!(arg, Arg::VulkanSampler(_)),
        }
    }

    pub fn of_parameter(types: &Types, param: &Parameter) -> Place {
        Place {
            binding: param.binding,
            is_sampler: *types.resolve(param.ty) == Type::Sampler,
        }
    }

    /// A binding with no set is in set 0.
    pub fn parse(text: &str) -> Option<Place> {
        let sampled = text.strip_suffix(".sampler");
        let binding = match sampled.unwrap_or(text) {
            "push" => Binding::PushConstants,
            text => {
                let (text, element) = split_subscript(text);
                let (set, binding) = text.split_once('.').unwrap_or(("0", text));
                Binding::Descriptor {
                    set: set.parse().ok()?,
                    binding: binding.parse().ok()?,
                    element: element.unwrap_or(0),
                }
            }
        };
        Some(Place {
            binding,
            is_sampler: sampled.is_some(),
        })
    }
}

/// `NAME[N]` as the name and the number.
pub(crate) fn split_subscript(text: &str) -> (&str, Option<u32>) {
    let parts = text.strip_suffix(']').and_then(|it| it.rsplit_once('['));
    match parts.map(|(name, index)| (name, index.parse())) {
        Some((name, Ok(index))) => (name, Some(index)),
        _ => (text, None),
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Binding::Descriptor {
            set,
            binding,
            element,
        } = self.binding
        else {
            return out.write_str("push");
        };
        write!(out, "{set}.{binding}")?;
        if element > 0 {
            write!(out, "[{element}]")?;
        }
        out.write_str(if self.is_sampler { ".sampler" } else { "" })
    }
}
