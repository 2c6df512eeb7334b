//! Asks a device's compiler what it predefines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Context, Result};
use clstep_launch::{Profile, Snapshot, Source};

use super::{Device, Placement};

/// What the compiler said of each macro, by the options that it was asked with.
pub(super) type Known = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// Macros that tell devices apart. They are asked about even where no source is known yet.
const TELLING: &str = "__OPENCL_VERSION__ __ENDIAN_LITTLE__ __IMAGE_SUPPORT__ __EMBEDDED_PROFILE__ \
    FP_FAST_FMA FP_FAST_FMAF FP_FAST_FMA_HALF __clang__ __clang_major__ __clang_minor__ __GNUC__ \
    __llvm__ __NV_CL_C_VERSION __NVPTX__ __CUDA_ARCH__ __AMD__ __AMDGCN__ __AMDGPU__ __GPU__ \
    __CPU__ __Tahiti__ __INTEL__ __APPLE__ __SPIR__ __x86_64__ __aarch64__ __arm__ __linux__ \
    __SSE2__ __SSE4_1__ __AVX__ __AVX2__ __AVX512F__ __FMA__ __ARM_NEON __SIZEOF_POINTER__ \
    POCL_DEVICE_ADDRESS_BITS cl_khr_fp64 cl_khr_fp16";

/// The bytes that one macro's answer gets.
const ANSWER_SIZE: usize = 128;

impl Device {
    /// Its description, with the macros that `source` tests.
    pub fn profile(&self, source: Option<&Source>) -> Result<Profile> {
        let options = source.map(Source::language_options).unwrap_or_default();
        let mut known = self.macros.lock();
        let known = known.entry(options.clone()).or_default();

        let mut profile = self.limits.clone();
        let mut asked = BTreeSet::new();
        // An answer can open a branch that tests further macros.
        loop {
            let tested = source
                .map(|source| source.tested_macros(&profile.target()))
                .unwrap_or_default();
            let names = TELLING.split_whitespace().map(String::from).chain(tested);
            let names: Vec<String> = names.filter(|name| asked.insert(name.clone())).collect();
            if names.is_empty() {
                return Ok(profile);
            }
            let unknown: Vec<&String> = names
                .iter()
                .filter(|name| !known.contains_key(*name))
                .collect();
            if !unknown.is_empty() {
                let answers = self
                    .expand(&unknown, &options)
                    .context("cannot ask for the device's macros")?;
                known.extend(unknown.into_iter().cloned().zip(answers));
            }
            for name in names {
                match &known[&name] {
                    None => drop(profile.undefined.insert(name)),
                    Some(value) if is_portable(&name, value) => {
                        drop(profile.macros.insert(name, value.clone()))
                    }
                    Some(_) => {}
                }
            }
        }
    }

    fn expand(&self, names: &[&String], options: &str) -> Result<Vec<Option<String>>> {
        let mut text = String::from("#define QUOTE_(x) #x\n#define EXPAND_(x) QUOTE_(x)\n");
        let mut body = String::new();
        for (at, name) in names.iter().enumerate() {
            // The parentheses keep an expansion with commas in one argument.
            writeln!(
                text,
                "#ifdef {name}\nconstant char text{at}_[] = EXPAND_(({name}));"
            )?;
            writeln!(text, "#else\nconstant char text{at}_[] = \"\";\n#endif")?;
            writeln!(body, "    copy_(out_ + {}, text{at}_);", at * ANSWER_SIZE)?;
        }
        writeln!(
            text,
            "__attribute__((noinline)) void copy_(global char *to_, constant char *from_) {{\n    \
             for (int at_ = 0; at_ < {ANSWER_SIZE} && from_[at_]; at_++) to_[at_] = from_[at_];\n}}\n\
             kernel void clstep_macros(global char *out_) {{\n{body}}}"
        )?;
        let source = Source {
            options: options.into(),
            ..Source::new("macros.cl", text)
        };
        let snapshot =
            Snapshot::of_buffers("clstep_macros", 1, [vec![0; names.len() * ANSWER_SIZE]]);
        let memories = self.run(&self.build(&source)?, &snapshot, Placement::Plain)?;
        let answer = |bytes: &[u8]| {
            let text = super::text(bytes);
            let inside = text.strip_prefix('(')?;
            // One that was cut short is taken as not portable.
            Some(
                inside
                    .strip_suffix(')')
                    .unwrap_or("too_long")
                    .trim()
                    .to_owned(),
            )
        };
        Ok(memories[0].chunks(ANSWER_SIZE).map(answer).collect())
    }
}

/// Whether an expansion means the same to the emulator: it names nothing of the device's compiler,
/// and is no constant that each implementation chooses for its own built-ins.
fn is_portable(name: &str, value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    let has_name = words.any(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    !name.starts_with("CLK_") && (value.starts_with('"') || !has_name)
}
