//! A phone made of a folder, the stand-in for adb, and the layer as it is built for this machine.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use clstep_tests::{Finished, Scratch, finish, repository};

const SHADER: &str = "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Push { uint factor; };
void main() {
    data[gl_GlobalInvocationID.x] *= factor;
}";

pub const TWO_DISPATCHES: &str = "buffer a 8 iota; shader scale.spv; bind; storage a; push 3; \
    dispatch 2; barrier; push 2; dispatch 1; submit; wait; print a";

fn here(name: &str) -> PathBuf {
    repository().join("tests/tests/android").join(name)
}

pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // With clstep's own, so that their dependencies are built once.
    let packages = ["--package=clstep", "--package=clstep-android"];
    cargo.current_dir(repository()).arg("build").args(packages);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let built = finish(cargo.arg("--message-format=json")).expect_status(0);
    let mut words = built.stdout.split('"');
    let path = words.find(|word| word.ends_with("/libVkLayer_clstep.so"));
    path.expect("cargo names the library").into()
});

/// The layer's usual test program, behind a loader like Android's.
static APP: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let header = fs::read_to_string("/usr/include/vulkan/vulkan_core.h").unwrap();
    let names = header.split("VKAPI_CALL ").skip(1);
    let names = names.filter_map(|rest| Some(rest.split_once('(')?.0));
    let macros = names.map(|name| format!("#define {name} ((PFN_{name})resolve(\"{name}\"))\n"));
    fs::write(folder.join("android-names.h"), String::from_iter(macros)).unwrap();
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(folder)
        .arg("-include")
        .arg(here("loader.h"));
    compiler
        .args(["-include", "android-names.h"])
        .arg(here("../vulkan/host.c"));
    finish(compiler.args(["-o", "android-app", "-lvulkan"])).expect_status(0);
    folder.join("android-app")
});

pub struct Phone {
    pub scratch: Scratch,
    before: BTreeMap<PathBuf, String>,
}

impl Phone {
    /// One whose app runs a script of `host.c`, and then a command. Its user debugs another app.
    pub fn with_app(script: &str, afterwards: &str) -> Phone {
        let scratch = Scratch::default();
        let main = format!("'{}' '{script}'\n{afterwards}\n", APP.display());
        let files = [
            ("main", &*main),
            ("scale.comp", SHADER),
            ("activity", "priority=0\ncom.example.app/.Main$Inner\n"),
            ("properties/ro.product.cpu.abilist", "arm64-v8a,armeabi\n"),
            ("properties/ro.build.version.sdk", "34\n"),
            ("settings/gpu_debug_app", "org.other\n"),
            ("settings/gpu_debug_layers", "VK_LAYER_A:it's $HOME\n"),
            ("app/files/saved-game", "level 9"),
            ("tmp/other", "kept"),
        ];
        for (name, contents) in files {
            scratch.write(&format!("phone/{name}"), contents);
        }
        let mut compiler = Command::new("glslangValidator");
        compiler.current_dir(scratch.path("phone"));
        finish(compiler.args(["-V", "-g", "scale.comp", "-o", "scale.spv"])).expect_status(0);
        let before = files_of(&scratch);
        Phone { scratch, before }
    }

    pub fn set(&self, name: &str, contents: &str) {
        self.scratch.write(&format!("phone/{name}"), contents);
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = self.scratch.command(&Vec::from_iter(words.split(' ')));
        let path = format!("{}:{}", here("").display(), std::env::var("PATH").unwrap());
        command
            .env("PATH", path)
            .env("PHONE", self.scratch.path("phone"));
        command.env("CLSTEP_ANDROID_LAYER", &*LIBRARY);
        command
    }

    pub fn clstep(&self, words: &str) -> Finished {
        finish(&mut self.command(words))
    }

    /// Presses Ctrl-C, as a terminal does, once the phone has this file.
    pub fn interrupt(&self, words: &str, file: &str) -> Finished {
        let mut command = self.command(words);
        let child = command
            .process_group(0)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let start = Instant::now();
        while !self.scratch.path("phone").join(file).exists() {
            assert!(start.elapsed() < Duration::from_secs(120), "no {file}");
            std::thread::sleep(Duration::from_millis(20));
        }
        // SAFETY: the call has no preconditions.
        unsafe { libc::killpg(child.id() as i32, libc::SIGINT) };
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn expect_as_it_was(&self) {
        assert_eq!(files_of(&self.scratch), self.before);
        assert!(!self.scratch.path("phone/app/clstep-layer").exists());
        assert!(!self.scratch.path("phone/pid").exists());
    }
}

fn files_of(scratch: &Scratch) -> BTreeMap<PathBuf, String> {
    let mut find = Command::new("find");
    find.current_dir(scratch.path("phone"));
    let found = finish(find.args(["settings", "app", "tmp", "-type", "f"])).stdout;
    let read = |name| fs::read_to_string(scratch.path("phone").join(name)).unwrap_or_default();
    found
        .lines()
        .map(|name| (name.into(), read(name)))
        .collect()
}
