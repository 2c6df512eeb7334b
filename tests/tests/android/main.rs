//! `--android`, against a stand-in for adb whose app loads the layer in the order of Android's loader.

mod elf;
mod library;
mod phone;

use clstep_tests::finish;

use self::phone::{Phone, TWO_DISPATCHES};

const CAPTURE: &str = "capture --android com.example.app --output out";

fn captures(phone: &Phone) -> Vec<String> {
    let entries = phone.scratch.path("out").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn captures_replay_on_the_desktop() {
    let phone = Phone::with_app(TWO_DISPATCHES, "");
    let said = phone.clstep(CAPTURE).expect_status(0).stderr;
    assert!(said.ends_with("saved 2 of 2 launches in 'out'\n"), "{said}");
    phone.expect_as_it_was();
    assert!(
        phone
            .scratch
            .read("phone/stdout")
            .contains("0 6 12 18 12 15 18 21")
    );

    let names = captures(&phone);
    assert_eq!(names.len(), 2, "{names:?}");
    let printed = phone.clstep(&format!("run out/{} --print data", names[1]));
    assert_eq!(
        printed.clean_stdout(),
        "data = [0, 6, 12, 18, 12, 15, 18, 21]\n"
    );
    let compare = format!("compare --recorded out/{} --report report", names[0]);
    phone.clstep(&compare).expect_status(0);
    assert_eq!(phone.scratch.report("report")[0]["verdict"], "identical");
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn the_flags_reach_the_app() {
    let phone = Phone::with_app(TWO_DISPATCHES, "");
    phone
        .clstep(&format!("{CAPTURE} --launch 1 --stop-after"))
        .expect_status(0);
    assert!(matches!(&captures(&phone)[..], [only] if only.starts_with("0001-")));
    assert_eq!(phone.scratch.read("phone/stdout"), "");

    let refused = phone.clstep(&format!("{CAPTURE} --launch 9"));
    refused.expect_refusal(&["no launch matches the selection: 'com.example.app' made 2"]);
    assert!(captures(&phone)[0].starts_with("0001-"));
    let full = phone.clstep(&format!("{CAPTURE} --max-size 4K")).stderr;
    assert!(full.contains("saving stops at launch 1"), "{full}");
    phone.expect_as_it_was();
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn a_trace_has_its_log_its_summary_and_its_timeline() {
    let phone = Phone::with_app(TWO_DISPATCHES, "");
    let trace = "trace --android com.example.app";
    let said = phone.clstep(trace).expect_status(0).stderr;
    phone
        .clstep(&format!("{trace} --output log --chrome chrome.json"))
        .expect_status(0);
    for log in [said, phone.scratch.read("log")] {
        assert_eq!(log.matches("vkCmdDispatch(").count(), 2, "{log}");
        assert!(log.contains("launch 2"), "{log}");
    }
    assert!(phone.scratch.read("chrome.json").contains("vkQueueSubmit"));
    phone.expect_as_it_was();
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn ctrl_c_or_the_time_stops_an_app_that_runs_on() {
    let phone = Phone::with_app(TWO_DISPATCHES, "touch idle; sleep 100");
    let interrupted = phone.interrupt(CAPTURE, "idle");
    assert_eq!(interrupted.status, None, "{}", interrupted.stderr);
    assert_eq!(captures(&phone).len(), 2);
    phone.expect_as_it_was();

    phone.set("main", "sleep 100");
    let unreached = phone.clstep(&format!("{CAPTURE} --duration 0.1"));
    unreached.expect_refusal(&[
        "com.example.app never reached clstep",
        "searching for layers",
    ]);
    assert_eq!(captures(&phone).len(), 2);
    phone.expect_as_it_was();
}

#[test]
#[ignore = "needs glslang and a C compiler"]
fn ctrl_c_in_any_step_leaves_the_phone_as_it_was() {
    for step in ["^push", "mkdir", "put global gpu_debug_app com", "am start"] {
        let phone = Phone::with_app(TWO_DISPATCHES, "");
        phone.set("hang", step);
        let interrupted = phone.interrupt(CAPTURE, "hanging");
        assert_eq!((interrupted.status, &*interrupted.stderr), (None, ""));
        assert_eq!(captures(&phone), [""; 0]);
        phone.expect_as_it_was();
    }
}

#[test]
#[ignore = "needs glslang and a C compiler"]
fn a_step_that_fails_is_named_and_undone() {
    let failures = [
        (
            "get-state\nerror: no devices/emulators found",
            "cannot reach the phone",
            "USB debugging",
        ),
        (
            "get-state\nerror: more than one device/emulator",
            "cannot reach the phone",
            "ANDROID_SERIAL",
        ),
        (
            "run-as\nrun-as: package not debuggable",
            "cannot enter the folder",
            "android:debuggable",
        ),
        (
            " cp .*json\ncp: No space left on device",
            "cannot copy the layer",
            "storage",
        ),
        (
            "put global enable\njava.lang.SecurityException",
            "setting enable_gpu_debug_layers",
            "developer",
        ),
        (
            "am start\nError: Activity not started",
            "cannot start com.example.app",
            "am start",
        ),
    ];
    for (failure, step, advice) in failures {
        let phone = Phone::with_app(TWO_DISPATCHES, "");
        phone.set("fail", failure);
        let said = failure.split_once('\n').unwrap().1;
        phone.clstep(CAPTURE).expect_refusal(&[step, said, advice]);
        phone.expect_as_it_was();
    }
}

#[test]
#[ignore = "needs glslang and a C compiler"]
fn what_cannot_work_is_refused_before_any_change() {
    let phone = Phone::with_app(TWO_DISPATCHES, "");
    let other = |package: &str| phone.clstep(&CAPTURE.replace("com.example.app", package));
    other("com.example.typo").expect_refusal(&["unknown package", "pm list packages"]);
    other("a;reboot").expect_refusal(&["such as com.example.app"]);
    phone
        .clstep(&format!("{CAPTURE} -- true"))
        .expect_refusal(&["cannot be used with"]);
    phone
        .clstep(&format!("{CAPTURE} --android-layer none.so"))
        .expect_refusal(&["no file 'none.so'"]);
    let mut without_adb = phone.command(CAPTURE);
    without_adb
        .env("PATH", "")
        .env_remove("ANDROID_HOME")
        .env_remove("ANDROID_SDK_ROOT");
    finish(&mut without_adb).expect_refusal(&["needs `adb`"]);
    phone.set("properties/ro.build.version.sdk", "29");
    phone.clstep(CAPTURE).expect_refusal(&["needs Android 11"]);
    phone.set("properties/ro.product.cpu.abilist", "armeabi-v7a");
    phone
        .clstep(CAPTURE)
        .expect_refusal(&["the phone runs armeabi-v7a"]);
    assert!(!phone.scratch.read("phone/commands").contains("force-stop"));
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn a_lost_phone_gets_the_commands_that_put_it_back() {
    let unplug = "printf '.\\nerror: device offline' >draft; mv draft fail; sleep 100";
    let phone = Phone::with_app(TWO_DISPATCHES, unplug);
    let said = phone.clstep(CAPTURE).expect_status(2).stderr;
    assert!(
        said.contains("the phone was lost") && said.contains("cannot pull"),
        "{said}"
    );
    std::fs::remove_file(phone.scratch.path("phone/fail")).unwrap();

    let advised = Vec::from_iter(said.lines().filter(|line| line.starts_with("    adb ")));
    let clean_up = "adb shell 'run-as com.example.app rm -r clstep-layer'; tar -tf results.tar";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &format!("{}\n{clean_up}", advised.join("\n"))]);
    let like = phone.command("");
    shell.envs(
        like.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let listed = finish(shell.current_dir(phone.scratch.path(""))).expect_status(0);
    assert_eq!(listed.stdout.matches("launch.toml").count(), 2);
    phone.expect_as_it_was();
}

#[test]
#[ignore = "needs lavapipe, glslang and a C compiler"]
fn results_that_arrive_cut_short_stay_on_the_phone() {
    let phone = Phone::with_app(TWO_DISPATCHES, "");
    phone.set("cable", "3000");
    phone
        .clstep(CAPTURE)
        .expect_refusal(&["cannot pull the results"]);
    assert_eq!(captures(&phone), [""; 0]);
    assert!(
        phone
            .scratch
            .path("phone/app/clstep-layer/captures")
            .exists()
    );
    assert_eq!(
        phone.scratch.read("phone/settings/gpu_debug_app"),
        "org.other\n"
    );
}
