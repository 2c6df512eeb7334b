//! The compilers that are programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use clstep_compiler::spirv::{self, names::Op};
use clstep_compiler::{Options, Severity};
use clstep_ir::encoding::to_bytes;
use clstep_launch::{BuildLog, Description, Source};

use crate::instructions::edited;
use crate::{Language, messages};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Compiler {
    Glslang,
    Glslc,
    Dxc,
    Slangc,
}

/// HLSL numbers each kind of register from 0, and Vulkan all together.
const REGISTER_SHIFTS: [(&str, &str, &str); 4] = [
    ("b", "cbuffer", "0"),
    ("t", "texture", "100"),
    ("u", "uav", "200"),
    ("s", "sampler", "300"),
];

impl Language {
    /// The best first.
    fn compilers(self) -> &'static [(&'static str, Compiler)] {
        use Compiler::*;
        match self {
            Language::Glsl => &[
                ("glslangValidator", Glslang),
                ("glslang", Glslang),
                ("glslc", Glslc),
            ],
            Language::Hlsl => &[
                ("dxc", Dxc),
                ("slangc", Slangc),
                ("glslangValidator", Glslang),
                ("glslang", Glslang),
            ],
            Language::Slang => &[("slangc", Slangc)],
        }
    }

    fn needs(self) -> &'static str {
        match self {
            Language::Glsl => {
                "glslangValidator or glslc (Debian and Ubuntu: apt install glslang-tools; or the \
                 Vulkan SDK)"
            }
            Language::Hlsl => {
                "dxc or slangc, which the Vulkan SDK has, or else glslangValidator (Debian and \
                 Ubuntu: apt install glslang-tools)"
            }
            Language::Slang => "slangc, which the Vulkan SDK and Slang's releases have",
        }
    }
}

impl Compiler {
    /// The flags for variables and lines, and then for lines alone. Each compiler has versions in
    /// which the first crashes on some shaders.
    fn debug_flags(self) -> &'static [&'static str] {
        match self {
            Compiler::Glslang => &["-gVS", "-g"],
            Compiler::Glslc => &["-g"],
            Compiler::Dxc => &["-fspv-debug=vulkan-with-source", "-Zi"],
            Compiler::Slangc => &["-g2", "-g1"],
        }
    }

    fn flags(self, language: Language, entry: Option<&str>, text: &str) -> Vec<String> {
        let mut flags = String::from(match (self, language) {
            (Compiler::Glslang, Language::Glsl) => "--quiet --target-env vulkan1.2 -S comp",
            (Compiler::Glslang, _) => {
                "--quiet --target-env vulkan1.1 -S comp -D --auto-map-bindings"
            }
            (Compiler::Glslc, _) => "--target-env=vulkan1.2 -fshader-stage=compute -O0",
            (Compiler::Dxc, _) => "-spirv -fspv-target-env=vulkan1.2 -T cs_6_6 -Od",
            (Compiler::Slangc, _) => "-target spirv -O0 -fvk-use-entrypoint-name",
        });
        let has_registers = language != Language::Glsl && text.contains("register");
        for (register, kind, shift) in REGISTER_SHIFTS.into_iter().filter(|_| has_registers) {
            flags += &match self {
                Compiler::Glslang => format!(" --hlsl-iomap --shift-{kind}-binding {shift}"),
                _ => format!(" -fvk-{register}-shift {shift} all"),
            };
        }
        let mut flags = Vec::from_iter(flags.split(' ').map(String::from));
        let entry: &[&str] = match (self, entry) {
            (Compiler::Glslang, Some(entry)) => &["-e", entry],
            (Compiler::Dxc, Some(entry)) => &["-E", entry],
            (Compiler::Slangc, Some(entry)) => &["-entry", entry, "-stage", "compute"],
            _ => &[],
        };
        flags.extend(entry.iter().map(|&word| word.into()));
        flags
    }
}

pub fn compile(language: Language, source: &Source, launch: &mut Description) -> Result<Vec<u32>> {
    let mut compilers = language.compilers().iter();
    let found = compilers.find_map(|&(name, it)| Some((name, which::which(name).ok()?, it)));
    let Some((name, program, compiler)) = found else {
        bail!(
            "{} needs a compiler on the PATH: {}",
            source.name,
            language.needs()
        );
    };
    let entry = match language {
        Language::Glsl => None,
        Language::Hlsl => launch
            .kernel
            .as_deref()
            .map_or_else(|| only_entry(source), |it| Ok(Some(it)))?,
        Language::Slang => launch.kernel.as_deref(),
    };
    let folder = clstep_os::private_folder().context("cannot make a temporary folder")?;
    let (input, output) = (
        plain_file(source, folder.path())?,
        folder.path().join("shader.spv"),
    );
    let mut flags = compiler.flags(language, entry, &source.text);
    if input != source.name {
        let beside = Path::new(&source.name).parent().filter(|it| *it != "");
        flags.push(format!("-I{}", beside.unwrap_or(".".as_ref()).display()));
    }
    flags.extend(Options::words(&source.options).context("the build options")?);

    let mut failure = String::new();
    for debug in compiler.debug_flags() {
        let mut command = Command::new(&program);
        command.arg(&input).args(&flags).arg(debug);
        command.arg(if compiler == Compiler::Dxc {
            "-Fo"
        } else {
            "-o"
        });
        let ran = command.arg(&output).stdin(Stdio::null()).output();
        let ran = ran.with_context(|| format!("cannot run '{}'", program.display()))?;
        let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat())
            .replace(&input, &source.name);
        let log = messages::read(&printed, source);
        if log.messages.iter().any(|it| it.severity == Severity::Error) {
            bail!(BuildLog::from(log));
        }
        match fs::read(&output) {
            Ok(bytes) if ran.status.success() => {
                launch.warnings = log.into();
                return Ok(renamed(&spirv::words(&bytes)?, &input, &source.name));
            }
            _ if printed.trim().is_empty() => failure = format!("it ended with {}", ran.status),
            _ => failure = printed.trim().into(),
        }
    }
    bail!("{name} cannot compile {}: {failure}", source.name)
}

/// The function after each `[numthreads(…)]`. HLSL's compilers must be told which to take.
fn only_entry(source: &Source) -> Result<Option<&str>> {
    let is_commented = |at: usize| {
        let before = &source.text[..at];
        let line = before.rsplit('\n').next().unwrap_or_default();
        line.contains("//") || before.rfind("/*") > before.rfind("*/")
    };
    let entry = |(at, _)| {
        let (_, rest) = source.text[at..].split_once("void")?;
        Some(rest.split_once('(')?.0.trim()).filter(|_| !is_commented(at))
    };
    let mut entries = Vec::from_iter(source.text.match_indices("numthreads").filter_map(entry));
    entries.dedup();
    match entries[..] {
        [] => Ok(Some("main")),
        [only] => Ok(Some(only)),
        _ => bail!(
            "the source has several kernels; choose with --kernel: {}",
            entries.join(", ")
        ),
    }
}

/// The source's own file, or else a copy that has no byte-order mark and no name like a flag's.
fn plain_file(source: &Source, folder: &Path) -> Result<String> {
    let text = to_bytes(&source.text);
    if !source.name.starts_with('-') && fs::read(&source.name).is_ok_and(|it| it == *text) {
        return Ok(source.name.clone());
    }
    let copy: PathBuf = folder.join(Path::new(&source.name).file_name().unwrap_or_default());
    fs::write(&copy, text).context("cannot write a temporary file")?;
    Ok(clstep_os::portable_path(copy))
}

/// A module that was compiled from a copy, as if from the file itself.
fn renamed(words: &[u32], copy: &str, name: &str) -> Vec<u32> {
    let encoded = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len() / 4 * 4 + 4, 0);
        Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
    };
    let (copy, name) = (encoded(copy), encoded(name));
    edited(words, Op::String, |operands| {
        Some(match operands {
            [id, text @ ..] if text == copy => [&[*id], &name[..]].concat(),
            _ => operands.into(),
        })
    })
}
