//! What a debugger sends to the stub.

use std::io::{self, Write};
use std::net::Shutdown;
use std::sync::{Arc, LazyLock};
use std::thread;

use clstep_compiler::{Source, build};
use clstep_gdb::{Invitation, Stub};
use clstep_launch::{Description, Range};
use clstep_os::Stream;
use clstep_runtime::{Finding, Program, Records, Settings};
use clstep_session::Prepared;
use clstep_stepping::{Debuggee, Host};

/// Its loop ends soon, whatever is written to its variables.
const KERNEL: &str = "
int twice(int x) { return 2 * x; }
kernel void k(void) {
    local int tile[2];
    int id = get_local_id(0);
    for (uchar i = 0; i < 2; i++) {
        tile[id] = twice(id + i);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    tile[id + 1] = 0;
}";

static PROGRAM: LazyLock<(clstep_compiler::Linked, Arc<Program>)> = LazyLock::new(|| {
    let linked = build(&Source::new("kernel.cl", KERNEL), &[])
        .product
        .expect("the kernel compiles");
    let program = Program::new(linked.module.clone()).expect("room for a small program");
    (linked, program)
});

struct Silence;

impl Host for Silence {
    fn print(&self, _: &[u8], _: &Records) {}

    fn is_suppressed(&self, _: &str, _: &Finding) -> bool {
        false
    }
}

/// Each line is the body of a packet, or `monitor` and a command, or `!` and raw bytes. The launch
/// must come to its end.
pub fn packets(input: &[u8]) -> bool {
    let (linked, program) = &*PROGRAM;
    let mut description = Description::default();
    description.range = Range {
        global: vec![4],
        local: Some(vec![2]),
        offset: Vec::new(),
    };
    let bound = description
        .bind(&linked.module)
        .expect("the kernel has no parameters");
    let launch = Prepared::new(&bound.snapshot, program, 2)
        .expect("a valid launch")
        .launch;

    let bytes: Vec<u8> = input
        .split(|&byte| byte == b'\n')
        .flat_map(encode)
        .collect();
    let folder = tempfile::tempdir().expect("a temporary folder");
    let invitation = Invitation {
        folder: folder.path().into(),
        ..Invitation::default()
    };
    let (ours, theirs) = Stream::pair().expect("a pair of sockets");
    thread::scope(|scope| {
        // The stub may hang up at any point, so errors in reading and writing mean nothing.
        scope.spawn(|| io::copy(&mut &ours, &mut io::sink()));
        scope.spawn(|| {
            _ = (&ours).write_all(&bytes);
            _ = ours.shutdown(Shutdown::Write);
        });
        let debuggee = Debuggee::new(Stub::new(invitation, Arc::new(Silence)).on_stream(theirs));
        debuggee.program_built(program, linked);
        let undebugged = || unreachable!("the launch is selected");
        debuggee
            .run(&launch, &Settings::default(), 1, true, undebugged)
            .is_ok()
    })
}

fn encode(line: &[u8]) -> Vec<u8> {
    if let Some(raw) = line.strip_prefix(b"!") {
        raw.to_vec()
    } else if let Some(command) = line.strip_prefix(b"monitor ") {
        encode(format!("qRcmd,{}", hex::encode(command)).as_bytes())
    } else {
        let sum = line.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
        [b"$", line, format!("#{sum:02x}").as_bytes()].concat()
    }
}
