//! The variables that put clstep between a program and OpenCL or Vulkan.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clstep_host::InterceptMode;
use clstep_icd::{LOADER_VARIABLE, Loader};
use clstep_os::{OPENCL_LOADER, PRELOADING};
use clstep_vulkan::LAYER_NAME;

/// These let SYCL's runtime see all of OpenCL's devices, and no others. Its compiler ships a list
/// that allows only some vendors.
const SYCL_ON_OPENCL: [(&str, &str); 2] = [
    ("SYCL_DEVICE_ALLOWLIST", ""),
    ("ONEAPI_DEVICE_SELECTOR", "opencl:*"),
];

/// The changes to our own environment that a program gets.
#[derive(Default)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// Those of them that a debugger must be given too, as flags, to meet what this run meets.
    pub debug_flags: Vec<String>,
}

impl Environment {
    /// Makes the emulator the only platform, however the program gets to OpenCL.
    pub fn emulating() -> Result<Environment> {
        let (library, folder) = library()?;
        let mut environment = Environment::default();
        // For a program that links a loader or a vendor's library, or opens a loader by name.
        environment.preload(&library);
        environment.replace_loader(&folder);
        environment.add_vulkan_layer(&folder);
        // For one that opens a loader by its path. Old loaders need the final slash.
        environment.set("OCL_ICD_VENDORS", folder.join(""));
        // An injected library takes over a program's imports, for which it is too late by then.
        let driver = match PRELOADING.is_by_injection {
            true => folder.join(OPENCL_LOADER),
            false => library,
        };
        environment.set("OCL_ICD_FILENAMES", driver);
        // The user's choice of platform would name one that is now hidden.
        environment.override_if_set("OCL_ICD_DEFAULT_PLATFORM", "0");
        environment.override_if_set("PYOPENCL_CTX", "0");
        environment.override_if_set(InterceptMode::VARIABLE, "");
        for (name, value) in SYCL_ON_OPENCL {
            environment.set(name, value);
        }
        Ok(environment)
    }

    /// Leaves the program its real devices, and lets the library watch its calls.
    pub fn intercepting(mode: InterceptMode) -> Result<Environment> {
        let (library, folder) = library()?;
        let mut environment = Environment::default();
        environment.set(InterceptMode::VARIABLE, mode.name());
        // First in the list, since ocl-icd leaves child processes only that entry.
        environment.prepend("OPENCL_LAYERS", &library);
        environment.preload(&library);
        environment.add_vulkan_layer(&folder);
        let loader = Loader::find();
        // Windows finds its own loader before ours, which programs would load all the same.
        let listed = env::var_os(PRELOADING.variable).filter(|_| PRELOADING.is_by_injection);
        let is_listed =
            |list: OsString| env::split_paths(&list).any(|it| it.ends_with(OPENCL_LOADER));
        ensure!(
            !listed.is_some_and(is_listed)
                && !loader
                    .as_ref()
                    .is_some_and(|it| it.path.starts_with(&folder)),
            "this shell is attached to the emulator, which hides the real devices; \
             use one without `clstep env`, or `clstep exec --trace`"
        );
        match loader {
            // Without layers, a program that opens the loader is reached only if we take its name.
            Some(Loader {
                path,
                takes_layers: false,
            }) if !PRELOADING.is_by_injection => {
                environment.set(LOADER_VARIABLE, path);
                environment.replace_loader(&folder);
            }
            Some(Loader { path, .. }) => environment.set(LOADER_VARIABLE, path),
            None => {}
        }
        // SYCL would hide most of OpenCL's devices, and prefer an API that we do not see.
        for (name, value) in SYCL_ON_OPENCL
            .into_iter()
            .filter(|it| env::var_os(it.0).is_none())
        {
            environment.set(name, value);
        }
        if mode != InterceptMode::Trace {
            // A program that finds its binary in a cache never shows the source.
            environment.set("PYOPENCL_NO_CACHE", "1");
            environment.set("OPENCV_OPENCL_CACHE_ENABLE", "0");
        }
        Ok(environment)
    }

    /// Where no clstep will start the program and inject the library, Python can still load it.
    pub fn let_python_preload(&mut self) -> Result<()> {
        if PRELOADING.is_by_injection {
            self.prepend("PYTHONPATH", library()?.1);
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn extend(&mut self, variables: &[(OsString, OsString)]) {
        self.variables.extend(variables.iter().cloned());
    }

    /// Our stand-in for the loader lies beside the library.
    fn replace_loader(&mut self, folder: &Path) {
        self.prepend(PRELOADING.variable, folder.join(OPENCL_LOADER));
        self.prepend(PRELOADING.search_variable, folder);
    }

    /// The layer's manifest lies beside the library. It goes first, so that the user's own layers
    /// see what it adds.
    fn add_vulkan_layer(&mut self, folder: &Path) {
        // Where this is set, the loader looks nowhere else.
        if env::var_os("VK_LAYER_PATH").is_some() {
            self.prepend("VK_LAYER_PATH", folder);
        }
        self.prepend("VK_ADD_LAYER_PATH", folder);
        self.prepend("VK_INSTANCE_LAYERS", &*LAYER_NAME.to_string_lossy());
    }

    fn preload(&mut self, library: &Path) {
        self.prepend(PRELOADING.variable, library);
        // AddressSanitizer refuses to start behind another library, though ours is harmless to it.
        if !PRELOADING.is_by_injection {
            self.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
        }
    }

    /// Puts an entry first in a list.
    fn prepend(&mut self, name: &str, entry: impl AsRef<OsStr>) {
        let rest = self
            .variables
            .get(OsStr::new(name))
            .cloned()
            .or_else(|| env::var_os(name));
        let (mut list, rest) = (entry.as_ref().to_owned(), rest.unwrap_or_default());
        for other in env::split_paths(&rest).filter(|it| !rest.is_empty() && it != entry.as_ref()) {
            list.extend([PRELOADING.separator.as_ref(), other.as_os_str()]);
        }
        self.set(name, list);
    }

    fn override_if_set(&mut self, name: &str, value: &str) {
        if env::var_os(name).is_some() {
            self.set(name, value);
        }
    }
}

/// This library's file and folder.
fn library() -> Result<(PathBuf, PathBuf)> {
    let library = clstep_os::own_library().context("clstep cannot find its own library")?;
    let folder = library.parent().unwrap_or(&library).to_owned();
    Ok((library, folder))
}
