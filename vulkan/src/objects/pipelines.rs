//! Shader modules, compute pipelines and shader objects.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use ash::vk;
use clstep_host::process;
use clstep_ir::Robustness;
use clstep_launch::{Source, Spirv};
use clstep_spirv::shader::{self, Interface};

use super::Name;
use crate::chain::{self, array, text};
use crate::device::Device;

pub struct Module {
    words: Arc<[u32]>,
    pub name: Name,
    /// What it is called if the program does not say.
    fallback_name: OnceLock<String>,
}

/// A compute pipeline, or a compute shader object.
pub struct Pipeline {
    /// `None` if the program has not shown the code.
    module: Option<Arc<Module>>,
    pub entry: String,
    constants: BTreeMap<u32, Vec<u8>>,
    sub_group_size: Option<u32>,
    robustness: Robustness,
    pub name: Name,
    interface: OnceLock<Result<Interface, String>>,
}

impl Module {
    /// The code need not be aligned.
    pub unsafe fn new(code: *const c_void, size: usize) -> Module {
        let words = (0..size / 4).map(|at| code.cast::<u32>().add(at).read_unaligned());
        Module {
            words: words.collect(),
            name: Name::default(),
            fallback_name: OnceLock::new(),
        }
    }

    /// After its source file, or else after its code.
    fn fallback_name(&self) -> &str {
        self.fallback_name.get_or_init(|| {
            let stem = strings(&self.words).find_map(|string| file_stem(&string));
            let hash = || rustc_hash::FxBuildHasher.hash_one(&self.words) & 0xff_ffff;
            stem.unwrap_or_else(|| format!("shader-{:06x}", hash()))
        })
    }
}

/// The operands of a module's `OpString`s.
fn strings(words: &[u32]) -> impl Iterator<Item = String> {
    const HEADER_WORDS: usize = 5;
    const OP_STRING: u32 = 7;
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let instructions =
        std::iter::from_fn(move || rest.split_off(..(*rest.first()? as usize >> 16).max(1)));
    instructions
        .filter(|words| words[0] & 0xffff == OP_STRING)
        .map(|words| {
            let bytes = words.iter().skip(2).flat_map(|word| word.to_le_bytes());
            String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0)))
                .into_owned()
        })
}

/// `flip` of `vulkan/flip.comp.glsl`. Other strings hold source text, names and printf's formats.
fn file_stem(string: &str) -> Option<String> {
    const EXTENSIONS: [&str; 8] = ["comp", "glsl", "hlsl", "slang", "wgsl", "cs", "rs", "cl"];
    let extension = Path::new(string).extension()?.to_str()?;
    let stem = string.rsplit(['/', '\\']).next()?.split('.').next()?;
    (EXTENSIONS.contains(&extension) && !string.contains('\n') && !stem.is_empty())
        .then(|| stem.into())
}

impl Pipeline {
    /// What its launches are called. It can stand in `--launch NAME:3`, and in a file's name.
    /// Most entry points are `main`, which only serves where the user has selected by it.
    pub fn launch_name(&self) -> String {
        if process().names_kernel(&self.entry) {
            return self.entry.clone();
        }
        let module = self.module.as_ref();
        let name =
            (self.name.get().or_else(|| module?.name.get())).unwrap_or_else(|| match module {
                Some(module) if self.entry == "main" => module.fallback_name().into(),
                _ => self.entry.clone(),
            });
        name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
    }

    fn module(&self) -> Result<&Module> {
        (self.module.as_deref())
            .context("the program made its shader from a binary, with no SPIR-V")
    }

    pub fn interface(&self) -> Result<&Interface> {
        let words = &self.module()?.words;
        let interface = self.interface.get_or_init(|| {
            shader::reflect_words(words, Some(&self.entry), &self.constants)
                .map_err(|error| error.to_string())
        });
        interface.as_ref().map_err(|error| anyhow!("{error}"))
    }

    fn announce(&self) {
        if let Ok(spirv) = self.spirv() {
            (crate::setup().built)(&Source::of_spirv("shader.spv", spirv));
        }
    }

    pub fn spirv(&self) -> Result<Spirv> {
        Ok(Spirv {
            words: self.module()?.words.clone(),
            constants: self.constants.clone(),
            shader: clstep_spirv::shader::Options {
                entry: Some(self.entry.clone()),
                sub_group_size: self.sub_group_size,
                robustness: self.robustness,
                ..Default::default()
            },
        })
    }
}

pub unsafe fn add_pipelines(
    device: &Device,
    infos: &[vk::ComputePipelineCreateInfo],
    handles: *const vk::Pipeline,
) {
    for (info, &handle) in infos.iter().zip(array(handles, infos.len() as u32)) {
        if handle == vk::Pipeline::null() {
            continue;
        }
        let stage = &info.stage;
        let module = device.objects.modules.get(stage.module).or_else(|| {
            let inline = chain::find::<vk::ShaderModuleCreateInfo>(stage.p_next)?;
            Some(Arc::new(Module::new(
                inline.p_code.cast(),
                inline.code_size,
            )))
        });
        let robustness = chain::find(stage.p_next).or_else(|| chain::find(info.p_next));
        let pipeline = Pipeline {
            module,
            entry: text(stage.p_name).unwrap_or_default(),
            constants: constants(stage.p_specialization_info),
            sub_group_size: required_sub_group_size(stage.p_next),
            robustness: robustness
                .map_or(device.robustness, |own| overridden(device.robustness, own)),
            name: Name::default(),
            interface: OnceLock::new(),
        };
        if let Some(name) = chain::find::<vk::DebugUtilsObjectNameInfoEXT>(stage.p_next) {
            *pipeline.name.0.lock() = text(name.p_object_name);
        }
        pipeline.announce();
        device.objects.pipelines.add(handle, pipeline);
    }
}

pub unsafe fn add_shaders(
    device: &Device,
    infos: &[vk::ShaderCreateInfoEXT],
    handles: *const vk::ShaderEXT,
) {
    for (info, &handle) in infos.iter().zip(array(handles, infos.len() as u32)) {
        if handle == vk::ShaderEXT::null() || info.stage != vk::ShaderStageFlags::COMPUTE {
            continue;
        }
        let is_spirv = info.code_type == vk::ShaderCodeTypeEXT::SPIRV;
        let pipeline = Pipeline {
            module: is_spirv.then(|| Arc::new(Module::new(info.p_code, info.code_size))),
            entry: text(info.p_name).unwrap_or("main".into()),
            constants: constants(info.p_specialization_info),
            sub_group_size: required_sub_group_size(info.p_next),
            robustness: device.robustness,
            name: Name::default(),
            interface: OnceLock::new(),
        };
        pipeline.announce();
        device.objects.shaders.add(handle, pipeline);
    }
}

unsafe fn constants(info: *const vk::SpecializationInfo) -> BTreeMap<u32, Vec<u8>> {
    let Some(info) = info.as_ref() else {
        return BTreeMap::new();
    };
    let data = array(info.p_data.cast::<u8>(), info.data_size as u32);
    let constant = |entry: &vk::SpecializationMapEntry| {
        let bytes = data.get(entry.offset as usize..)?.get(..entry.size)?;
        Some((entry.constant_id, bytes.to_vec()))
    };
    array(info.p_map_entries, info.map_entry_count)
        .iter()
        .filter_map(constant)
        .collect()
}

unsafe fn required_sub_group_size(first: *const c_void) -> Option<u32> {
    let info = chain::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(first)?;
    Some(info.required_subgroup_size)
}

fn overridden(device: Robustness, own: &vk::PipelineRobustnessCreateInfoEXT) -> Robustness {
    // Buffers and images number their behaviours alike.
    let choose = |behaviour: i32, default| match vk::PipelineRobustnessBufferBehaviorEXT::from_raw(
        behaviour,
    ) {
        vk::PipelineRobustnessBufferBehaviorEXT::DEVICE_DEFAULT => default,
        behaviour => behaviour != vk::PipelineRobustnessBufferBehaviorEXT::DISABLED,
    };
    Robustness {
        storage_buffers: choose(own.storage_buffers.as_raw(), device.storage_buffers),
        uniform_buffers: choose(own.uniform_buffers.as_raw(), device.uniform_buffers),
        images: choose(own.images.as_raw(), device.images),
    }
}
