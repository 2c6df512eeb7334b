//! Seeded streams of damaged packets, which must leave the launch able to finish.

use std::io::{self, Write};
use std::net::Shutdown;
use std::sync::Arc;

use clstep_compiler::Source;
use clstep_gdb::{Invitation, Stub};
use clstep_os::Stream;
use clstep_runtime::{
    Argument, Buffer, End, Finding, Launch, NdRange, Program, Records, Settings, View,
};
use clstep_stepping::{Debuggee, Host};

const KERNEL: &str = "
int twice(int n) { barrier(CLK_LOCAL_MEM_FENCE); return 2 * n; }
kernel void fill(global int *out) {
    int i = get_global_id(0);
    out[i] = twice(i);
}";

/// Nothing here writes memory or kills, so the results stay known.
const PACKETS: &str = "? g qC qfThreadInfo qHostInfo jThreadsInfo qRegisterInfo11 Hg2 Hg0 Hc3 Hc-1 T2 \
    qThreadExtraInfo,2 m100000,30 m200028,28 m10000200,40 m2001ffc0,40 m40000000,20 m80001000,40 \
    m10000000000,400 m100000000000,10 m100100000000000,8 Z0,80001000,1 Z0,80001004,1 Z0,80001018,1 \
    Z0,8000101c,1 Z0,100004,1 z0,80001018,1 Z2,100000000014,4 Z3,100100000000000,4 z2,100000000014,4 \
    vCont;s:1 vCont;s:2 vCont;s:2 vCont;s:4 vCont;r80001000,80001020:3 vCont;c:2 c bs bs bc \
    qXfer:exec-file:read::0,20 vFile:pread:1,20,0";
const COMMANDS: [&str; 8] = [
    "item 6",
    "item",
    "across out[i] + twice(i)",
    "who out[1]",
    "@2,2147487768 who i",
    "holds i > 2",
    "findings",
    r#"conditions [[2147487768, "i == 5"], [2147487748, null]]"#,
];

struct Quiet;

impl Host for Quiet {
    fn print(&self, _: &[u8], _: &Records) {}

    fn is_suppressed(&self, _: &str, _: &Finding) -> bool {
        false
    }
}

fn damage(text: &str, random: &mut fastrand::Rng) -> String {
    let mut text = text.to_string();
    while random.u8(..4) == 0 {
        let at = random.usize(1..=text.len());
        let insert = [
            "",
            "0",
            "f",
            "7",
            "ffffffffffffffff",
            ",",
            ":",
            ";",
            "-1",
            "}",
        ];
        text.replace_range(
            at..(at + random.usize(..3)).min(text.len()),
            random.choice(insert).unwrap(),
        );
    }
    text
}

fn packet(random: &mut fastrand::Rng) -> String {
    let body = if random.u8(..5) == 0 {
        format!(
            "qRcmd,{}",
            hex::encode(damage(random.choice(COMMANDS).unwrap(), random))
        )
    } else {
        damage(
            random
                .choice(PACKETS.split(' ').collect::<Vec<_>>())
                .unwrap(),
            random,
        )
    };
    let sum = body
        .bytes()
        .fold(u8::from(random.u8(..50) == 0), u8::wrapping_add);
    format!("${body}#{sum:02x}")
}

#[test]
fn no_stream_of_packets_panics_or_changes_the_results() {
    let panics = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = panics.clone();
    // The stub survives a panic in a packet's handler, so none may go unnoticed.
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("{panic}");
        seen.lock().unwrap().push(panic.to_string());
    }));
    let linked = clstep_compiler::build(&Source::new("fill.cl", KERNEL), &[])
        .product
        .unwrap();
    let program = Program::new(linked.module.clone()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let input: String = (0..120).map(|_| packet(random)).collect();
        let out = View::whole(Buffer::from_bytes(&[0; 48]).unwrap());
        let range = NdRange {
            dimensions: 1,
            global: [12, 1, 1],
            local: [4, 1, 1],
            offset: [0; 3],
            is_local_open: false,
        };
        let launch = Launch {
            shared: Default::default(),
            program: program.clone(),
            kernel: 0,
            args: vec![Argument::Buffer(out.clone())],
            range,
        };

        let (ours, theirs) = Stream::pair().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &ours, &mut io::sink()));
            scope.spawn(|| {
                (&ours)
                    .write_all(input.as_bytes())
                    .and_then(|()| ours.shutdown(Shutdown::Write))
            });
            let invitation = Invitation {
                folder: folder.path().into(),
                ..Invitation::default()
            };
            let debuggee = Debuggee::new(Stub::new(invitation, Arc::new(Quiet)).on_stream(theirs));
            debuggee.program_built(&program, &linked);
            let outcome = debuggee
                .run(&launch, &Settings::default(), 1, true, || unreachable!())
                .unwrap();
            assert_eq!(
                (outcome.end, outcome.findings.distinct()),
                (End::Finished, Vec::new()),
                "seed {seed}"
            );
        });
        let expected: Vec<u8> = (0..12).flat_map(|i: i32| (2 * i).to_le_bytes()).collect();
        assert_eq!(out.to_vec(), expected, "seed {seed}");
        let panics = panics.lock().unwrap().clone();
        assert!(panics.is_empty(), "seed {seed}: {panics:?}");
    }
}
