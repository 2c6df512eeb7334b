//! No kernel, however wrong, reads or writes the host's memory.

use clstep_tests::{clstep, finish};

#[test]
#[ignore = "needs pyopencl"]
fn the_hosts_addresses_lead_nowhere() {
    for checks in ["bounds", "all"] {
        let mut host = clstep();
        host.args(["exec", "--checks", checks, "--", "/usr/bin/python3"]);
        host.arg("tests/tests/containment/host.py")
            .env("PYOPENCL_NO_CACHE", "1");
        let done = finish(&mut host).expect_status(1);
        let wanted = "\
stray 16 read 0 wrote 0
stray 1024 read 0 wrote 0
overrun 16 read 0 wrote 0
overrun 1024 read 0 wrote 0
";
        assert_eq!(done.stdout, wanted, "{}", done.stderr);
    }
}
