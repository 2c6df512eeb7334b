//! Builds a source on the device.

use std::ffi::CString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::ptr::null;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_compiler::opencl_c::rewrite::PortableOptions;
use clstep_ir::encoding::to_bytes;
use clstep_launch::{Source, Spirv};
use opencl3::device::CL_DEVICE_IL_VERSION;
use opencl3::program::CL_PROGRAM_BUILD_LOG;

use super::api::{Owned, check, info, text};
use super::queue::Queue;

/// Both evaluate the arguments, and print nothing. The first has no value. The second has, but
/// NVIDIA's compiler refuses variadic macros.
const SILENT_PRINTF: &str = "#undef printf\n#define printf (void)\n#line 1\n";
const SILENT_PRINTF_WITH_VALUE: &str =
    "#undef printf\n#define printf(...) ((void)(__VA_ARGS__), 0)\n#line 1\n";

pub(super) fn build(queue: &Queue, source: &Source, has_prints: bool) -> Result<Owned> {
    if has_prints {
        return build_after(queue, source, "");
    }
    build_after(queue, source, SILENT_PRINTF)
        .or_else(|error| build_after(queue, source, SILENT_PRINTF_WITH_VALUE).or(Err(error)))
}

fn build_after(queue: &Queue, source: &Source, prelude: &str) -> Result<Owned> {
    if source.linked.is_empty() {
        return compile(queue, source, prelude, true);
    }
    let units = std::iter::once(source).chain(&source.linked);
    let units = units.map(|unit| compile(queue, unit, prelude, false));
    let units = units.collect::<Result<Vec<_>>>()?;
    let handles: Vec<_> = units.iter().map(|unit| unit.handle).collect();
    let (count, list) = (handles.len() as u32, handles.as_ptr());
    let (api, context, device) = (&queue.api, queue.context.handle, &queue.device);
    let (link, options) = (api.clLinkProgram()?, c"".as_ptr());
    // SAFETY: each list has the length that is given with it.
    let link = |status| unsafe {
        link(
            context,
            1,
            device,
            options,
            count,
            list,
            null(),
            null(),
            status,
        )
    };
    Owned::new("link the program", api.clReleaseProgram()?, link)
}

/// Builds a whole program, or compiles one unit of a program.
fn compile(queue: &Queue, source: &Source, prelude: &str, is_whole: bool) -> Result<Owned> {
    let (api, context, device) = (&queue.api, queue.context.handle, &queue.device);
    let folder = clstep_os::private_folder().context("cannot make a temporary folder")?;
    let portable = PortableOptions::new(&source.options);
    let mut options = portable.flags;
    options.extend(copy_includes(
        source,
        &portable.include_dirs,
        folder.path(),
    )?);
    // Some drivers count their warnings on stderr.
    options.extend(source.spirv.is_none().then(|| "-w".into()));
    let options = CString::new(to_bytes(&options.join(" ")))?;

    let program = match &source.spirv {
        Some(module) if prelude.is_empty() => take_module(queue, module)?,
        // A prelude would silence printf.
        Some(module) => take_module(queue, &module.without_prints())?,
        None => {
            let code = to_bytes(&[prelude, &portable.prelude, &source.text].concat());
            let create = api.clCreateProgramWithSource()?;
            // SAFETY: one string is given, with its length.
            let create =
                |status| unsafe { create(context, 1, &code.as_ptr(), &code.len(), status) };
            Owned::new("take the source", api.clReleaseProgram()?, create)?
        }
    };
    let (handle, options) = (program.handle, options.as_ptr());
    // SAFETY: the program belongs to this device's context, and the options end with a NUL.
    let status = unsafe {
        if is_whole {
            api.clBuildProgram()?(handle, 1, device, options, null(), null())
        } else {
            let compile = api.clCompileProgram()?;
            compile(
                handle,
                1,
                device,
                options,
                0,
                null(),
                null(),
                null(),
                null(),
            )
        }
    };
    let build_info = api.clGetProgramBuildInfo()?;
    check("build the source", status).map_err(|error| {
        // SAFETY: `info` passes room of that size.
        let log = info(|size, value, needed| unsafe {
            build_info(handle, *device, CL_PROGRAM_BUILD_LOG, size, value, needed)
        });
        anyhow!("{error}\n{}", text(&log))
    })?;
    Ok(program)
}

fn take_module(queue: &Queue, module: &Spirv) -> Result<Owned> {
    let (api, words) = (&queue.api, &module.words[..]);
    ensure!(
        queue.has(CL_DEVICE_IL_VERSION)?,
        "the device does not take SPIR-V"
    );
    let create = api.clCreateProgramWithIL()?;
    // SAFETY: the module has that size.
    let create = |status| unsafe {
        create(
            queue.context.handle,
            words.as_ptr(),
            size_of_val(words),
            status,
        )
    };
    let program = Owned::new("take the SPIR-V", api.clReleaseProgram()?, create)?;
    for (&id, value) in &module.constants {
        let specialize = api.clSetProgramSpecializationConstant()?;
        // SAFETY: the value has that size.
        let status = unsafe { specialize(program.handle, id, value.len(), value.as_ptr()) };
        check(&format!("take specialisation constant {id}"), status)?;
    }
    Ok(program)
}

/// Copies the files that a source includes into `folder`, laid out as they were found. Gives the
/// options that make a driver search the copies.
fn copy_includes(source: &Source, include_dirs: &[PathBuf], folder: &Path) -> Result<Vec<String>> {
    let beside = Path::new(&source.name).parent().unwrap_or(Path::new(""));
    let folders = [&[beside.to_owned()], include_dirs, &[PathBuf::new()]].concat();
    let mut options = Vec::new();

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
    // The copies lie deep enough that no `..` in a path leads out of the folder.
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
        let parts = path.components().filter_map(|part| match part {
            Component::RootDir => None,
            // A drive becomes a folder.
            Component::Prefix(drive) => {
                let drive = drive.as_os_str().to_string_lossy();
                Some(drive.replace(|c: char| !c.is_alphanumeric(), "_").into())
            }
            part => Some(part.as_os_str().to_owned()),
        });
        root.join(PathBuf::from_iter(parts))
    };
    for (path, text) in &copies {
        let copy = inside(path);
        let written = fs::create_dir_all(copy.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&copy, to_bytes(text)));
        written.with_context(|| format!("cannot write '{}'", copy.display()))?;
    }
    if !copies.is_empty() {
        for (at, searched) in folders.iter().enumerate() {
            let name = clstep_os::plain_name(&inside(searched), &folder.join(at.to_string()))?;
            options.push(format!("-I {name}"));
        }
    }
    Ok(options)
}
