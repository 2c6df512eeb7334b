//! Where the binary unpacks its library.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clstep_tests::{clstep, finish};
use serde_json::Value;

/// The folder of the library, for a user with this cache and temporary folder.
fn unpack(cache: &Path, temporary: &Path) -> PathBuf {
    let mut command = clstep();
    command
        .args(["env", "--format", "json"])
        .env_remove("XDG_RUNTIME_DIR");
    let finished = finish(
        command
            .env("XDG_CACHE_HOME", cache)
            .env("TMPDIR", temporary),
    );
    let finished = finished.expect_status(0);
    let variables: Value = serde_json::from_str(&finished.stdout).unwrap();
    let folder = PathBuf::from(variables["OCL_ICD_VENDORS"].as_str().unwrap());
    let is_warned = finished.stderr.contains("do not keep these variables");
    assert_eq!(is_warned, !folder.starts_with(cache));
    folder
}

#[test]
fn the_copy_is_private_and_is_mended() {
    let home = tempfile::tempdir().unwrap();
    let folder = unpack(home.path(), home.path());
    assert!(folder.starts_with(home.path().join("clstep")));
    assert_eq!(
        fs::metadata(&folder).unwrap().permissions().mode() & 0o077,
        0
    );
    fs::write(folder.join("libclstep.so"), "cut short").unwrap();
    assert_eq!(unpack(home.path(), home.path()), folder);
}

#[test]
fn an_unusable_cache_is_passed_over() {
    let home = tempfile::tempdir().unwrap();
    let (blocked, open) = (home.path().join("file"), home.path().join("open"));
    fs::write(&blocked, "").unwrap();
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    for cache in [blocked, open, home.path().join("with space")] {
        let folder = unpack(&cache, home.path());
        assert_eq!(folder.ancestors().nth(2), Some(home.path()), "{cache:?}");
        assert!(!folder.starts_with(cache));
    }
}

#[test]
fn old_copies_go_unless_they_are_in_use() {
    let home = tempfile::tempdir().unwrap();
    let old: Vec<_> = (0..8)
        .map(|index| home.path().join(format!("clstep/{index}")))
        .collect();
    for (age, folder) in (0..).zip(&old) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("libclstep.so"), "").unwrap();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(100 - age);
        fs::File::open(folder).unwrap().set_modified(time).unwrap();
    }
    fs::set_permissions(home.path().join("clstep"), Permissions::from_mode(0o700)).unwrap();
    let in_use = fs::File::open(&old[6]).unwrap();
    in_use.lock_shared().unwrap();
    unpack(home.path(), home.path());
    let left: Vec<_> = (0..8).filter(|&index| old[index].exists()).collect();
    assert_eq!(left, [0, 1, 2, 6]);
}
