//! `clstep build` on the kernels of Debian's packages.

use std::fs;
use std::path::{Path, PathBuf};

use clstep_tests::{clstep, finish};

/// Every `.cl` file in a folder and below it.
fn kernels(folder: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let paths = entries.map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| {
        if path.is_dir() {
            kernels(&path)
        } else {
            vec![path]
        }
    });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "cl"))
        .collect()
}

fn piglit(folder: &str) -> Vec<PathBuf> {
    let root = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH);
    kernels(&Path::new(&root).join("tests/cl/program").join(folder))
}

/// The options that a piglit test's header names.
fn piglit_options(text: &str) -> String {
    let setting = |key| {
        let value = text
            .lines()
            .find_map(|line| line.trim().strip_prefix(key))?;
        value.split('#').next().map(str::trim)
    };
    let standard = if setting("clc_version_min:") == Some("20") {
        "-cl-std=CL2.0"
    } else {
        ""
    };
    format!(
        "--build-options={standard} {}",
        setting("build_options:").unwrap_or_default()
    )
}

#[test]
#[ignore = "needs piglit"]
fn piglit_programs_build() {
    let programs = piglit("execute");
    assert!(programs.len() > 100);
    for path in programs {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let built = finish(clstep().arg("build").arg(&path).arg(piglit_options(&text)));
        let is_for_amd_alone = built.stderr.contains("#error This test is only for amdgcn");
        built.expect_status(if is_for_amd_alone { 2 } else { 0 });
    }
}

#[test]
#[ignore = "needs piglit"]
fn piglit_faulty_programs_are_refused() {
    let programs = piglit("build/fail");
    assert!(!programs.is_empty());
    for path in programs {
        let options = piglit_options(&fs::read_to_string(&path).unwrap());
        finish(clstep().arg("build").arg(&path).arg(options)).expect_status(2);
    }
}

#[test]
#[ignore = "needs darktable's kernels"]
fn darktable_kernels_build() {
    let sources = kernels(Path::new("/usr/share/darktable/kernels"));
    assert!(sources.len() > 30);
    for flags in [&[][..], &["-DNVIDIA_SM_20=1"]] {
        let built = finish(clstep().arg("build").args(&sources).args(flags)).expect_status(0);
        assert!(built.stdout.contains("blendop_Lab"));
    }
}

#[test]
#[ignore = "needs hashcat's kernels"]
fn hashcat_md5_builds_with_vectors() {
    let folder = "/usr/share/hashcat/OpenCL";
    let macros = "KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) VECT_SIZE=4 VENDOR_ID=64 DEVICE_TYPE=2 \
        LOCAL_MEM_TYPE=2 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 KERN_TYPE=0";
    let mut build = clstep();
    build.args(["build", &format!("{folder}/m00000_a3-optimized.cl")]);
    build.arg(format!("-DINCLUDE_PATH={folder}"));
    build.args(
        macros
            .split(' ')
            .map(|definition| format!("-D{definition}")),
    );
    assert!(
        finish(&mut build)
            .expect_status(0)
            .stdout
            .contains("m00000_s04")
    );
}
