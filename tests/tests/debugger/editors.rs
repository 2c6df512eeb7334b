//! `--listen`, and a client of the Debug Adapter Protocol that follows the VS Code files.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use clstep_tests::repository;
use serde_json::{Value, json};

use crate::support::{
    BOTH, Debugger::Gdb, Debugger::Lldb, PATIENCE, PROGRAM, Running, Transcript, data, debug,
};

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

struct Adapter {
    child: Child,
    output: BufReader<ChildStdout>,
    /// Messages that came while another was awaited.
    early: Vec<Value>,
    sequence: u64,
}

impl Adapter {
    /// The adapter lies beside lldb, and was called lldb-vscode before version 18.
    fn start() -> Adapter {
        let find = "dirname \"$(readlink -f \"$(command -v \"$0\")\")\"";
        let folder = Command::new("sh")
            .args(["-c", find, &Lldb.program()])
            .output()
            .unwrap()
            .stdout;
        let folder = Path::new(str::from_utf8(&folder).unwrap().trim()).to_owned();
        let program = ["lldb-dap", "lldb-vscode"]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|it| it.exists());
        let mut command = Command::new("timeout");
        command
            .arg(PATIENCE.as_secs().to_string())
            .arg(program.expect("lldb's adapter is installed"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Adapter {
            output: BufReader::new(child.stdout.take().unwrap()),
            child,
            early: Vec::new(),
            sequence: 0,
        }
    }

    fn send(&mut self, command: &str, arguments: Value) {
        self.sequence += 1;
        let body = json!({
            "seq": self.sequence,
            "type": "request",
            "command": command,
            "arguments": arguments,
        });
        let body = body.to_string();
        write!(
            self.child.stdin.as_mut().unwrap(),
            "Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
    }

    fn request(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        let response = self.wait_for("command", command);
        assert_eq!(response["success"], true, "{response}");
        response["body"].clone()
    }

    fn wait_for(&mut self, key: &str, value: &str) -> Value {
        loop {
            if let Some(index) = self.early.iter().position(|message| message[key] == value) {
                return self.early.remove(index);
            }
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert!(
                    self.output.read_line(&mut header).unwrap() > 0,
                    "no {value} after {:?}",
                    self.early
                );
            }
            let mut body = vec![0; header.trim().rsplit(' ').next().unwrap().parse().unwrap()];
            self.output.read_exact(&mut body).unwrap();
            self.early.push(serde_json::from_slice(&body).unwrap());
        }
    }

    /// The thread of the next stop, and its innermost frame.
    fn stop(&mut self) -> (Value, Value) {
        let thread = self.wait_for("event", "stopped")["body"]["threadId"].clone();
        (
            thread.clone(),
            self.request("stackTrace", json!({"threadId": thread}))["stackFrames"][0].clone(),
        )
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn the_vs_code_files_let_an_adapter_break_step_and_read() {
    let workspace = tempfile::tempdir().unwrap();
    let read = |name: &str, port: &str| -> Value {
        let text = std::fs::read_to_string(repository().join("docs/vscode").join(name)).unwrap();
        let text = text.replace("${workspaceFolder}", workspace.path().to_str().unwrap());
        serde_json::from_str(
            &text
                .replace("${fileDirname}/launch", "rotate")
                .replace("2345", port),
        )
        .unwrap()
    };
    let task = &read("tasks.json", "0")["tasks"][0];
    let (running, _, address) = listen(
        task["args"].as_array().unwrap()[1..]
            .iter()
            .map(|it| it.as_str().unwrap()),
    );
    let configuration =
        read("launch.json", address.rsplit(':').next().unwrap())["configurations"][0].clone();
    assert_eq!(configuration["preLaunchTask"], task["label"]);

    let mut adapter = Adapter::start();
    adapter.request(
        "initialize",
        json!({"adapterID": "lldb-dap", "linesStartAt1": true, "pathFormat": "path"}),
    );
    adapter.send("attach", configuration);
    adapter.wait_for("event", "initialized");
    let breakpoints = json!({
        "source": {"path": data().join("rotate.cl")},
        "breakpoints": [{"line": 11, "condition": "i == 5"}],
    });
    adapter.request("setBreakpoints", breakpoints);
    adapter.request("configurationDone", json!({}));
    let (thread, frame) = adapter.stop();
    assert_eq!(frame["line"], 8);

    // Some adapters tell of the first stop twice.
    adapter.early.clear();
    adapter.request("continue", json!({"threadId": thread}));
    let (thread, frame) = adapter.stop();
    assert_eq!((&thread, &frame["line"]), (&json!(2), &json!(11)));
    adapter.request("next", json!({"threadId": thread}));
    let (_, frame) = adapter.stop();
    assert_eq!(frame["line"], 12);
    let scopes = adapter.request("scopes", json!({"frameId": frame["id"]}));
    let locals = &scopes["scopes"][0]["variablesReference"];
    let variables = adapter.request("variables", json!({"variablesReference": locals}));
    let value = variables["variables"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "value");
    assert_eq!(value.unwrap()["value"], "106");

    adapter.request("disconnect", json!({"terminateDebuggee": false}));
    drop(adapter.child.stdin.take());
    adapter.child.wait().unwrap();
    running.finish().ends_with_status(0);
}
