use std::path::PathBuf;
use std::sync::LazyLock;

use clstep_tests::{Scratch, finish};

use crate::support::{PYTHON, build, check_installation, check_licences, command, project};

static WHEEL: LazyLock<PathBuf> = LazyLock::new(|| build("build-wheel"));

/// A project with the wheel in `venv`, which also sees the system's pyopencl and pytest.
pub fn install() -> Scratch {
    let project = project();
    let venv = ["-m", "venv", "--without-pip", "--system-site-packages"];
    finish(command(&project, PYTHON).args(venv).arg("venv")).expect_status(0);
    let mut pip = command(&project, "venv/bin/python");
    pip.args(["-m", "pip", "install", "--no-index", "--ignore-installed"]);
    finish(pip.arg(&*WHEEL)).expect_status(0);
    project
}

#[test]
#[ignore = "needs pip and pyopencl"]
fn the_wheel_installs_and_runs() {
    let name = WHEEL.file_name().unwrap().to_str().unwrap();
    let release = concat!("clstep-", env!("CARGO_PKG_VERSION"));
    assert!(name.starts_with(&format!("{release}-py3-none-manylinux_2_")));

    let project = install();
    check_installation(&project, "venv");
    assert!(project.read("venv/share/man/man1/clstep.1").contains(".TH"));
    let code = "import sysconfig; print(sysconfig.get_path('platlib'), end='')";
    let site = finish(command(&project, "venv/bin/python").args(["-c", code])).clean_stdout();
    check_licences(&project, &format!("{site}/{release}.dist-info/licenses"));
}
