//! An OpenCL device: what it says of itself, and what its compiler predefines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use clstep_compiler::opencl_c::rewrite::{self, MacroQuery};
use clstep_launch::{DeviceType, Profile, Snapshot, Source};
use opencl3::device::*;
use parking_lot::Mutex;

use super::api::{Api, Handle, info, text};
use super::launch::BuiltProgram;
use super::program;
use super::queue::Queue;
use super::sub_groups::SubGroupQuery;
use crate::device::{Device, DeviceProgram, MathCall, Placement};

const CL_PLATFORM_NAME: u32 = 0x0902;

/// Macros that tell devices apart. They are asked about even where no source is known yet.
const IDENTIFYING_MACROS: &str = "__OPENCL_VERSION__ __ENDIAN_LITTLE__ __IMAGE_SUPPORT__ \
    __EMBEDDED_PROFILE__ \
    FP_FAST_FMA FP_FAST_FMAF FP_FAST_FMA_HALF __clang__ __clang_major__ __clang_minor__ __GNUC__ \
    __llvm__ __NV_CL_C_VERSION __NVPTX__ __CUDA_ARCH__ __AMD__ __AMDGCN__ __AMDGPU__ __GPU__ \
    __CPU__ __Tahiti__ __INTEL__ __APPLE__ __SPIR__ __x86_64__ __aarch64__ __arm__ __linux__ \
    __SSE2__ __SSE4_1__ __AVX__ __AVX2__ __AVX512F__ __FMA__ __ARM_NEON __SIZEOF_POINTER__ \
    POCL_DEVICE_ADDRESS_BITS cl_khr_fp64 cl_khr_fp16";

/// The expansion of each macro that was asked about; `None` if it is not defined.
type Macros = BTreeMap<String, Option<String>>;

pub struct OpenClDevice {
    api: Api,
    id: Handle,
    limits: Profile,
    pub sub_groups: Option<SubGroupQuery>,
    has_prints: bool,
    /// Made when it is first needed, since that takes a GPU's driver a long time.
    queue: OnceLock<Result<Arc<Queue>, String>>,
    /// For each set of build options.
    macros: Mutex<BTreeMap<String, Macros>>,
}

// SAFETY: a device's id may be used from any thread.
unsafe impl Send for OpenClDevice {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenClDevice {}

impl OpenClDevice {
    /// # Safety
    /// `id` must be a device that the functions of `api` take, for as long as the result or a
    /// program that it has built lives.
    pub unsafe fn from_raw(api: Api, id: Handle) -> Result<OpenClDevice> {
        let (device_info, platform_info) = (api.clGetDeviceInfo()?, api.clGetPlatformInfo()?);
        let ask = |name| {
            // SAFETY: the id is valid by the caller's promise, and `info` passes room of that size.
            info(|size, value, needed| unsafe { device_info(id, name, size, value, needed) })
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .take(8)
                .rfold(0, |all, &byte| all << 8 | u64::from(byte))
        };
        let number = |name| word(&ask(name));
        let platform = number(CL_DEVICE_PLATFORM) as Handle;
        // SAFETY: the device named this platform.
        let platform = info(|size, value, needed| unsafe {
            platform_info(platform, CL_PLATFORM_NAME, size, value, needed)
        });
        let item_sizes: Vec<u64> = ask(CL_DEVICE_MAX_WORK_ITEM_SIZES)
            .chunks(size_of::<usize>())
            .map(word)
            .collect();
        let types = [
            (CL_DEVICE_TYPE_GPU, DeviceType::Gpu),
            (CL_DEVICE_TYPE_CPU, DeviceType::Cpu),
            (CL_DEVICE_TYPE_ACCELERATOR, DeviceType::Accelerator),
        ];
        let extensions: Vec<String> = text(&ask(CL_DEVICE_EXTENSIONS))
            .split_whitespace()
            .map(Into::into)
            .collect();
        // Only the vendors' own queries give the width that work-items run together in.
        let widths = [
            ("cl_nv_device_attribute_query", CL_DEVICE_WARP_SIZE_NV),
            (
                "cl_amd_device_attribute_query",
                CL_DEVICE_WAVEFRONT_WIDTH_AMD,
            ),
        ];
        let width = widths
            .into_iter()
            .find(|(name, _)| extensions.iter().any(|known| known == name));
        let limits = Profile {
            name: text(&ask(CL_DEVICE_NAME)),
            platform: text(&platform),
            vendor: text(&ask(CL_DEVICE_VENDOR)),
            version: text(&ask(CL_DEVICE_VERSION)),
            driver: text(&ask(CL_DRIVER_VERSION)),
            device_type: types
                .iter()
                .find(|(bit, _)| number(CL_DEVICE_TYPE) & bit != 0)
                .map(|t| t.1),
            compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            max_work_group_size: number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            max_work_item_sizes: [0, 1, 2].map(|axis| *item_sizes.get(axis).unwrap_or(&1)),
            sub_group_size: width.map_or(Profile::default().sub_group_size, |(_, name)| {
                number(name) as u32
            }),
            local_mem_size: number(CL_DEVICE_LOCAL_MEM_SIZE),
            constant_mem_size: number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            global_mem_size: number(CL_DEVICE_GLOBAL_MEM_SIZE),
            max_mem_alloc_size: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            extensions,
            ..Profile::default()
        };
        Ok(OpenClDevice {
            api,
            id,
            sub_groups: SubGroupQuery::new(&api, id, &limits),
            limits,
            has_prints: true,
            queue: OnceLock::new(),
            macros: Mutex::default(),
        })
    }

    /// Leaves `printf` out of all that it builds. Inside a host program, prints could be hidden
    /// only by taking stdout away from the program's other threads.
    pub fn without_prints(self) -> OpenClDevice {
        OpenClDevice {
            has_prints: false,
            ..self
        }
    }

    fn queue(&self) -> Result<Arc<Queue>> {
        // SAFETY: by the promise of `from_raw`.
        let open = || unsafe { Queue::open(self.api, self.id) };
        let queue = (self.queue).get_or_init(|| open().map(Arc::new).map_err(|it| it.to_string()));
        queue.clone().map_err(|error| anyhow!(error))
    }

    /// What its compiler expands each macro to; `None` for one that it does not define.
    fn expand(&self, names: &[String], options: &str) -> Result<Vec<Option<String>>> {
        let query = MacroQuery(names);
        let source = Source {
            options: options.into(),
            ..Source::new("macros.cl", query.source())
        };
        let buffer = vec![0; query.buffer_size()];
        let snapshot = Snapshot::of_buffers(rewrite::MACRO_KERNEL, 1, [buffer]);
        let memories = self.build(&source)?.run(&snapshot, Placement::Plain)?;
        Ok(query.answers(&memories[0]))
    }
}

impl Device for OpenClDevice {
    fn limits(&self) -> &Profile {
        &self.limits
    }

    fn profile(&self, source: Option<&Source>) -> Result<Profile> {
        let options = source.map(Source::language_options).unwrap_or_default();
        let mut known = self.macros.lock();
        let known = known.entry(options.clone()).or_default();

        let mut profile = self.limits.clone();
        let mut asked = BTreeSet::new();
        // An answer can open a branch that tests further macros.
        loop {
            let tested = source.map(|source| source.tested_macros(&profile.target()));
            let names = IDENTIFYING_MACROS.split_whitespace().map(String::from);
            let names = names.chain(tested.unwrap_or_default());
            let names: Vec<String> = names.filter(|name| asked.insert(name.clone())).collect();
            if names.is_empty() {
                return Ok(profile);
            }
            let mut unknown = names.clone();
            unknown.retain(|name| !known.contains_key(name));
            if !unknown.is_empty() {
                let answers = self.expand(&unknown, &options);
                let answers = answers.context("cannot ask for the device's macros")?;
                known.extend(unknown.into_iter().zip(answers));
            }
            for name in names {
                match &known[&name] {
                    None => _ = profile.undefined.insert(name),
                    Some(value) if rewrite::is_portable_macro(&name, value) => {
                        profile.macros.insert(name, value.clone());
                    }
                    Some(_) => {}
                }
            }
        }
    }

    fn build(&self, source: &Source) -> Result<Box<dyn DeviceProgram>> {
        let queue = self.queue()?;
        let program = program::build(&queue, source, self.has_prints)?;
        Ok(Box::new(BuiltProgram {
            program,
            queue,
            has_prints: self.has_prints,
            sub_groups: self.sub_groups,
        }))
    }

    fn build_math(
        &self,
        call: &MathCall,
        caller: &Source,
    ) -> Result<(Box<dyn DeviceProgram>, &'static str)> {
        let text = rewrite::math_kernel(&call.name, call.scalar, call.lanes, &call.operands);
        let source = Source {
            options: caller.language_options(),
            ..Source::new("answer.cl", text)
        };
        Ok((self.build(&source)?, rewrite::MATH_KERNEL))
    }
}
