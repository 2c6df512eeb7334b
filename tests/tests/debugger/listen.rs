//! `--listen`: who may connect, and how.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{BOTH, Debugger::Gdb, PATIENCE, PROGRAM, Running, Transcript, debug};

/// Gives the commands for gdb and for lldb, and the address.
fn listen<'a>(arguments: impl IntoIterator<Item = &'a str>) -> (Running, [String; 2], String) {
    let mut command = debug();
    command.args(arguments);
    let mut running = Running::start(command);
    running.wait_for("Connect a debugger");
    let commands = [running.wait_for("  "), running.wait_for("  ")];
    let address = commands[0]
        .rsplit(' ')
        .next()
        .unwrap()
        .trim_matches('\'')
        .into();
    (running, commands, address)
}

#[test]
#[ignore = "needs gdb and lldb"]
fn the_printed_commands_connect_each_debugger_on_loopback() {
    for debugger in BOTH {
        let (running, [gdb, lldb], address) = listen(["--listen", "0", "rotate.toml"]);
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        let line = debugger.pick(
            format!("{gdb} -batch -ex 'cl across in[get_global_id(0)]' -ex continue"),
            format!("{lldb} -b -o 'cl across in[get_global_id(0)]' -o continue"),
        );
        shell(&line).shows("3:  103\nexited");
        running
            .finish()
            .shows("item 11 has 108")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_bare_gdb_needs_no_files() {
    let (running, _, address) = listen(["--listen", "0", "rotate.toml"]);
    let mut gdb = Command::new(Gdb.program());
    let connect = format!("target remote {address}");
    let commands = [
        &connect,
        "break 10",
        "continue",
        "next",
        "next",
        "p value",
        "monitor who ring[1]",
        "detach",
    ];
    gdb.arg("-batch")
        .args(commands.into_iter().flat_map(|command| ["-ex", command]));
    Running::start(gdb)
        .finish()
        .shows("= 101\nlast written by work-item [1,0,0]");
    running.finish().ends_with_status(0);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn without_listen_no_other_user_can_reach_the_socket() {
    let commands = "info connections\necho waiting\\n\npython input()";
    let mut running = Running::start(Gdb.command("rotate.toml", commands));
    let socket = running.wait_for("remote /");
    let socket = Path::new("/").join(socket.split(' ').next().unwrap());
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(socket.parent().unwrap()), mode(&socket)),
        (0o700, 0o600)
    );
    running.send("\nquit\n");
    running.finish().ends_with_status(0);
    assert!(!socket.parent().unwrap().exists());
}

#[test]
#[ignore = "needs gdb, and root or sudo"]
fn a_loopback_port_serves_no_other_user() {
    let (mut running, [gdb, _], address) = listen(["--listen", "0", "rotate.toml"]);
    let port = address.replace(':', "/");
    let ask = format!("exec 3<>/dev/tcp/{port}; printf '$?#3f' >&3; head -c 1 <&3");
    let as_nobody =
        "if [ $(id -u) = 0 ]; then runuser -u nobody -- \"$@\"; else sudo -u nobody \"$@\"; fi";
    let mut stranger = Command::new("sh");
    stranger.args(["-c", as_nobody, "sh", "bash", "-c", &ask]);
    assert_eq!(stranger.output().unwrap().stdout, b"");
    running.wait_for("refused a connection that is not from your user");
    shell(&format!("{gdb} -batch -ex continue")).shows("exited");
    running.finish().ends_with_status(0);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn any_other_address_wants_the_secret() {
    for debugger in BOTH {
        let (mut running, [gdb, lldb], address) = listen(["--listen", "0.0.0.0:0", "rotate.toml"]);
        let mut stranger = TcpStream::connect(address.replace("0.0.0.0", "127.0.0.1")).unwrap();
        stranger.write_all("$?#3f".repeat(7).as_bytes()).unwrap();
        assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
        running.wait_for("refused a connection that lacks the secret");
        let line = debugger.pick(
            format!("{gdb} -batch -ex 'cl across in[get_global_id(0)]' -ex continue"),
            format!("{lldb} -b -o 'cl across in[get_global_id(0)]' -o continue"),
        );
        shell(&line.replace("0.0.0.0", "127.0.0.1")).shows("3:  103\nexited");
        running.finish().ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn folders_may_have_any_name() {
    let scratch = clstep_tests::Scratch::default();
    let folder = "Ann's \"work\" \\ `x` $y";
    let kernel = format!("{folder}/k.cl");
    scratch.write(
        &kernel,
        "kernel void k(global int *a) {\n    a[0] = 7;\n    a[0]++;\n}",
    );
    // With and without results to wait for, lldb connects in different ways.
    for (debugger, more) in BOTH
        .into_iter()
        .flat_map(|it| [(it, "--global=1"), (it, "--print=a")])
    {
        let mut command = scratch.command(&["debug", &kernel, more, "--arg=a=zeros:1", "--batch"]);
        command.args((more != "--global=1").then_some("--global=1"));
        command.args(["--support-dir", folder, "--debugger", &debugger.program()]);
        command.args([
            "--ex=cl break 3",
            "--ex=continue",
            "--ex=cl print a[0]",
            "--ex=continue",
        ]);
        command.env("TMPDIR", scratch.path(folder));
        Running::start(command)
            .finish()
            .shows("a[0]++;\n7\nexited")
            .ends_with_status(0);
    }
}

fn shell(line: &str) -> Transcript {
    let mut shell = Command::new("sh");
    shell.args(["-c", line]);
    Running::start(shell).finish()
}

#[test]
fn malformed_packets_do_not_take_the_program_down() {
    let (running, _, address) = listen(["--listen", "0"].into_iter().chain(PROGRAM.split(' ')));
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
        .write_all(b"GET / HTTP/1.1\r\n\xff\0$g#00$#zz")
        .unwrap();
    let long = "A".repeat(1 << 20);
    for body in [
        "mffffffffffffffff,ffffffffffffffff",
        "M0,99:zz",
        "vCont;q",
        "Hg-1",
        "Z2,0",
        &long,
        "qC",
    ] {
        let sum = body.bytes().fold(0, u8::wrapping_add);
        write!(stream, "${body}#{sum:02x}").unwrap();
    }
    let mut replies = BufReader::new(&stream).split(b'#').map(Result::unwrap);
    assert!(
        replies.any(|reply| reply.ends_with(b"$QC1")),
        "the stub still answers"
    );
    drop(stream);
    running
        .finish()
        .shows("sums: [1010, 1020, 1030, 1040]")
        .ends_with_status(0);
}
