//! `cl why`, from the middle of a launch.

use crate::support::{BOTH, Debugger::Gdb};

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn it_follows_a_value_into_earlier_launches_and_says_how_to_go_there() {
    let program =
        "--launch 731 --item 42 -- /usr/bin/python3 ../../../../kernels/bug-meters/meters.py";
    for debugger in BOTH {
        let commands = "
            cl why owed[42]
            cl why owed[42] --follow price
            cl launch 391 [42,0,0] meters.cl:7
            cl why pulses";
        let expected = "
            owed[42] = -1140.5...launch 730, charge, [42]...the largest change is in launch 392
            pulses = -65459...meters.cl:5
            `cl launch 391 [42,0,0] meters.cl:5` goes there.
            price = 0.25...given as an argument
            pulses = -65459...launch 391, measure, [42]";
        debugger
            .batch(program, commands)
            .shows(expected)
            .has(1, "lowest bill: -1305.62")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb"]
fn it_takes_memory_as_it_is_now() {
    let commands = "
        cl why best[2]
        cl why out[0]
        cl why out[1]
        cl why best
        set var best[0] = 3
        cl why best[0]";
    let expected = "
        best[2] = 9...[8]...bug-maximum.cl:9
        in[8] = 9
        out[0] = 8...[0]...bug-maximum.cl:12
        out[1] = 0...never written
        `best` is a pointer
        Incomplete:...a debugger has changed it";
    Gdb.batch("../../../../kernels/bug-maximum --item 6 --at 12", commands)
        .shows(expected);
}
