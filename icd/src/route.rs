//! Decides who answers a call: the emulator, or a real driver with us in between.
//!
//! A command that watches a real device sets us up twice, as a loader's layer and as a preloaded
//! library, since it cannot know how the program reaches OpenCL. The first call shows which of the
//! two works: where a loader has taken the layer, the exported functions only pass calls on.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use clstep_host::trace::TraceFlags;
use clstep_host::{InterceptMode, settings};
use clstep_os::{self as os, Library};

use crate::abi::*;
use crate::{api, intercept};

/// Names the real loader, for a program that gets our stand-in when it asks for one.
pub const LOADER_VARIABLE: &str = "CLSTEP_LOADER";

static LAYER: OnceLock<&Table> = OnceLock::new();

thread_local! {
    /// Whether this thread is within an exported function. A driver's calls to its own functions
    /// come to ours, which were loaded first.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// The table of the emulator's handles.
pub fn platform() -> &'static Table {
    static TABLE: LazyLock<&Table> = LazyLock::new(|| {
        let is_traced =
            settings::or_exit(settings::from_environment::<TraceFlags>()).is_requested();
        if is_traced && InterceptMode::current().is_none() {
            intercept::start(InterceptMode::Trace, api::PLATFORM.clone())
        } else {
            &api::PLATFORM
        }
    });
    &TABLE
}

/// Makes a call that came to an exported function.
pub fn exported<T>(call: impl FnOnce(&Table) -> T) -> T {
    static LINKED: LazyLock<Table> = LazyLock::new(find_driver);
    static FRONT: OnceLock<&Table> = OnceLock::new();

    let Some(mode) = InterceptMode::current() else {
        return call(platform());
    };
    if IS_INSIDE.replace(true) {
        return call(&LINKED);
    }
    let result = call(FRONT.get_or_init(|| {
        // A loader sets up its layers on its first call.
        // SAFETY: the call is given no array.
        unsafe { (LINKED.clGetPlatformIDs)(0, Room::NULL.start(), Out::to(&mut 0)) };
        if LAYER.get().is_some() {
            &LINKED
        } else {
            intercept::start(mode, LINKED.clone())
        }
    }));
    IS_INSIDE.set(false);
    result
}

/// The table that a loader is to call instead of `next`, if there is anything to watch.
pub fn layer(next: Table) -> Option<&'static Table> {
    let mode = InterceptMode::current()?;
    Some(LAYER.get_or_init(|| intercept::start(mode, next)))
}

/// The functions of the library that the program would have called, had we not been preloaded.
fn find_driver() -> Table {
    let own = os::own_library();
    let foreign = |library: &Library, name: &str| {
        Some(library.find(name)).filter(|&at| at != 0 && os::library_of(at) != own)
    };
    let has_opencl = |library: &Library| foreign(library, "clGetPlatformIDs").is_some();
    let loader = || Library::load(std::env::var_os(LOADER_VARIABLE)?).ok();
    let library = Library::all_loaded().find(has_opencl).or_else(loader);
    // SAFETY: a library with `clGetPlatformIDs` gives OpenCL's names to nothing else.
    unsafe {
        Table::gather(|name, _| {
            library
                .as_ref()
                .and_then(|it| foreign(it, name))
                .unwrap_or(0)
        })
    }
}

/// The library that a program gets when it asks for OpenCL by name.
pub struct Loader {
    pub path: PathBuf,
    pub takes_layers: bool,
}

impl Loader {
    pub fn find() -> Option<Loader> {
        let path = [os::OPENCL_LOADER, "libOpenCL.so"]
            .into_iter()
            .find_map(|name| os::library_of(Library::load(name).ok()?.find("clGetPlatformIDs")))?;
        // No function says so, but a loader with layers holds the name of their variable.
        let variable = b"OPENCL_LAYERS";
        let is_small = path.metadata().is_ok_and(|file| file.len() < 4 << 20);
        let takes_layers = is_small
            && std::fs::read(&path)
                .is_ok_and(|it| it.windows(variable.len()).any(|at| at == variable));
        Some(Loader {
            path: std::path::absolute(path).ok()?,
            takes_layers,
        })
    }
}
