//! Builds a source on the device.

use std::ffi::CString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::ptr::null;

use anyhow::{Context, Result, anyhow};
use clstep_launch::Source;
use opencl3::program::CL_PROGRAM_BUILD_LOG;

use super::Device;
use super::api::{Owned, check, info, text};

pub(crate) struct Built(pub(super) Owned);

impl Device {
    pub(crate) fn build(&self, source: &Source) -> Result<Built> {
        if source.linked.is_empty() {
            return self.compile(source, true).map(Built);
        }
        let units = std::iter::once(source).chain(&source.linked);
        let units = units
            .map(|unit| self.compile(unit, false))
            .collect::<Result<Vec<_>>>()?;
        let handles: Vec<_> = units.iter().map(|unit| unit.handle).collect();
        let (link, context) = (self.api.clLinkProgram()?, self.queue()?.context.handle);
        // SAFETY: each list has the length that is given with it.
        let linked = Owned::new(
            "link the program",
            self.api.clReleaseProgram()?,
            |status| unsafe {
                let (count, units) = (handles.len() as u32, handles.as_ptr());
                link(
                    context,
                    1,
                    &self.id,
                    c"".as_ptr(),
                    count,
                    units,
                    null(),
                    null(),
                    status,
                )
            },
        );
        linked.map(Built)
    }

    fn compile(&self, source: &Source, is_whole: bool) -> Result<Owned> {
        let (api, context) = (&self.api, self.queue()?.context.handle);
        let folder = clstep_os::private_folder().context("cannot make a temporary folder")?;
        let (code, options) = portable(source, folder.path())?;
        let options = CString::new(options)?;
        let create = api.clCreateProgramWithSource()?;
        // SAFETY: one string is given, with its length.
        let program = Owned::new(
            "take the source",
            api.clReleaseProgram()?,
            |status| unsafe { create(context, 1, &code.as_ptr(), &code.len(), status) },
        )?;
        let (handle, options) = (program.handle, options.as_ptr());
        // SAFETY: the program belongs to this device's context, and the options end with a NUL.
        let status = unsafe {
            match is_whole {
                true => api.clBuildProgram()?(handle, 1, &self.id, options, null(), null()),
                false => api.clCompileProgram()?(
                    handle,
                    1,
                    &self.id,
                    options,
                    0,
                    null(),
                    null(),
                    null(),
                    null(),
                ),
            }
        };
        let build_info = api.clGetProgramBuildInfo()?;
        check("build the source", status).map_err(|error| {
            // SAFETY: `info` passes room of that size.
            let log = info(|size, value, needed| unsafe {
                build_info(handle, self.id, CL_PROGRAM_BUILD_LOG, size, value, needed)
            });
            anyhow!("{error}\n{}", text(&log))
        })?;
        Ok(program)
    }
}

/// The text and options of a source, in a form that needs no quoting, on which drivers disagree.
/// Its includes are copied into `folder`, laid out as they were found.
fn portable(source: &Source, folder: &Path) -> Result<(String, String)> {
    let mut words = shlex::split(&source.options)
        .unwrap_or_default()
        .into_iter();
    let beside = Path::new(&source.name).parent().unwrap_or(Path::new(""));
    let (mut options, mut folders, mut prelude) =
        (Vec::new(), vec![beside.to_owned()], String::new());
    while let Some(word) = words.next() {
        let flags = ["-include", "-isystem", "-I", "-D", "-U"];
        let Some(flag) = flags.into_iter().find(|flag| word.starts_with(flag)) else {
            options.push(word);
            continue;
        };
        let value = match &word[flag.len()..] {
            "" => words.next().unwrap_or_default(),
            attached => attached.into(),
        };
        let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
        match flag {
            "-D" => prelude += &format!("#define {name} {body}\n"),
            "-U" => prelude += &format!("#undef {name}\n"),
            "-include" => prelude += &format!("#include \"{value}\"\n"),
            _ => folders.push(value.into()),
        }
    }
    folders.push(PathBuf::new());

    let files = source.includes.files.as_deref().unwrap_or_default();
    let headers = source
        .includes
        .headers
        .iter()
        .map(|(name, text)| (Path::new(name), text));
    let copies: Vec<_> = files
        .iter()
        .map(|file| (Path::new(&file.path), &file.text))
        .chain(headers)
        .collect();
    // No path may climb out of the folder.
    let climbs = |path: &Path| {
        path.components()
            .filter(|part| *part == Component::ParentDir)
            .count()
    };
    let paths = copies
        .iter()
        .map(|(path, _)| *path)
        .chain(folders.iter().map(PathBuf::as_path));
    let root = folder.join("d/".repeat(paths.map(climbs).max().unwrap_or(0)));
    let inside = |path: &Path| {
        root.join(
            path.components()
                .filter(|part| *part != Component::RootDir)
                .collect::<PathBuf>(),
        )
    };
    for (path, text) in &copies {
        let copy = inside(path);
        let written = fs::create_dir_all(copy.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&copy, text));
        written.with_context(|| format!("cannot write '{}'", copy.display()))?;
    }
    if !copies.is_empty() {
        for (at, searched) in folders.iter().enumerate() {
            // A link has a plain name, whatever the folder is called.
            let link = folder.join(at.to_string());
            clstep_os::symlink(inside(searched), &link)?;
            options.push(format!("-I {}", link.display()));
        }
    }
    // Some drivers count their warnings aloud on stderr.
    options.push("-w".into());
    if !prelude.is_empty() {
        prelude += "#line 1\n";
    }
    Ok((prelude + &source.text, options.join(" ")))
}
