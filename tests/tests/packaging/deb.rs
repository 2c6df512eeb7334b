use std::process::Command;

use clstep_tests::finish;

use crate::support::{build, check_installation, check_licences, project};

#[test]
#[ignore = "needs dpkg-dev and pyopencl"]
fn the_deb_installs_and_runs() {
    let (deb, project) = (build("build-deb"), project());
    // This system can meet its dependencies, which the empty root below cannot show.
    let mut apt = Command::new("apt-get");
    apt.args(["install", "--simulate", "--no-install-recommends"]);
    finish(apt.arg(&deb)).expect_status(0);

    project.write("root/var/lib/dpkg/status", "");
    let mut dpkg = Command::new("dpkg");
    dpkg.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    dpkg.arg("--root").arg(project.path("root"));
    dpkg.arg("--log").arg(project.path("dpkg.log"));
    // Container images tell dpkg to leave out manuals.
    dpkg.args(["--path-include=*", "--force-depends,not-root", "--install"]);
    finish(dpkg.arg(&deb)).expect_status(0);

    let status = project.read("root/var/lib/dpkg/status");
    let version = concat!("Version: ", env!("CARGO_PKG_VERSION"), "\n");
    for field in [
        "Status: install ok installed",
        version,
        "Depends: libc6 (>=",
    ] {
        assert!(status.contains(field), "no {field:?} in:\n{status}");
    }
    check_installation(&project, "root/usr");
    check_licences(&project, "root/usr/share/doc/clstep");
    for file in ["man/man1/clstep.1.gz", "zsh/vendor-completions/_clstep"] {
        assert!(project.path("root/usr/share").join(file).exists(), "{file}");
    }
}
