//! Keeps the embedded files on disk, in a folder named after their content.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clstep_os as os;

const LIBRARY: &str = os::PRELOADING.library;
const MANIFEST: &str = "VkLayer_clstep.json";
static LIBRARY_AND_HASH: (&[u8], u64) = clstep_embed::shared_library!(clstep_library);
static STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libOpenCL.so.1"));
static FILES: [(&str, &[u8]); 2] = [
    (LIBRARY, LIBRARY_AND_HASH.0),
    (
        os::OPENCL_LOADER,
        match STAND_IN {
            [] => LIBRARY_AND_HASH.0,
            linked => linked,
        },
    ),
];

/// Copies kept though nothing holds them: a shell that `clstep env` attached may still name one.
const RECENT_COPIES: usize = 4;

/// The unpacked files. No other clstep removes them while this lives.
pub struct Unpacked {
    folder: PathBuf,
    _lock: File,
}

impl Unpacked {
    pub fn within(place: &Path) -> io::Result<Self> {
        let place = os::secure_folder(place)?;
        // Held to the end, so that no copy is removed between being found and being locked.
        let turn = os::open_folder(&place)?;
        turn.lock()?;
        let folder = place.join(folder_name());
        if !is_whole(&folder) {
            remove_old_copies(&place)?;
            write(&place, &folder)?;
        }
        let lock = os::open_folder(&folder)?;
        lock.lock_shared()?;
        // The time only orders copies for removal, and a read-only copy serves as well without it.
        let _ = lock.set_modified(SystemTime::now());
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn library(&self) -> PathBuf {
        self.folder.join(LIBRARY)
    }
}

fn folder_name() -> String {
    let loader_hash: u64 = include!(concat!(env!("OUT_DIR"), "/loader_hash.rs"));
    format!("{:016x}", LIBRARY_AND_HASH.1 ^ loader_hash)
}

/// Cleaners of temporary folders remove single files, and a crash can leave a short one.
fn is_whole(folder: &Path) -> bool {
    let has = |name, size| fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == size);
    FILES
        .iter()
        .all(|(name, bytes)| has(*name, bytes.len() as u64))
        && has("clstep.icd", vendor_file(folder).len() as u64)
        && has(MANIFEST, manifest().len() as u64)
}

/// What tells an OpenCL loader where the platform is.
fn vendor_file(folder: &Path) -> Vec<u8> {
    [folder.join(LIBRARY).as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// What tells Vulkan's loader of the layer.
fn manifest() -> String {
    let separator = std::path::MAIN_SEPARATOR.escape_default();
    format!(
        r#"{{
    "file_format_version": "1.1.2",
    "layer": {{
        "name": "VK_LAYER_CLSTEP_compute",
        "type": "GLOBAL",
        "library_path": ".{separator}{LIBRARY}",
        "api_version": "1.4.304",
        "implementation_version": "1",
        "description": "Hands compute dispatches to clstep",
        "functions": {{ "vkNegotiateLoaderLayerInterfaceVersion": "VK_LAYER_CLSTEP_negotiate" }}
    }}
}}
"#
    )
}

fn write(place: &Path, folder: &Path) -> io::Result<()> {
    let draft = os::private_folder_in(place)?;
    for (name, bytes) in FILES {
        fs::write(draft.path().join(name), bytes)?;
    }
    fs::write(draft.path().join("clstep.icd"), vendor_file(folder))?;
    fs::write(draft.path().join(MANIFEST), manifest())?;
    os::add_entrances(draft.path())?;
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::rename(draft.path(), folder)
}

fn remove_old_copies(place: &Path) -> io::Result<()> {
    let mut copies = Vec::new();
    for entry in fs::read_dir(place)? {
        let folder = entry?.path();
        if folder.join(LIBRARY).exists() {
            let used = os::open_folder(&folder)?.metadata()?.modified()?;
            copies.push((Reverse(used), folder));
        }
    }
    copies.sort();
    for (_, folder) in copies.iter().skip(RECENT_COPIES - 1) {
        // Windows keeps a library that a program has loaded, so that copy waits for the next time.
        let is_free = os::open_folder(folder)?.try_lock().is_ok();
        if is_free
            && FILES
                .iter()
                .rev()
                .all(|(name, _)| remove(&folder.join(name)))
        {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

/// Whether the file is gone.
fn remove(file: &Path) -> bool {
    fs::remove_file(file).is_ok() || !file.exists()
}
