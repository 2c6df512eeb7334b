//! `cl buffers`, `cl show`, and pointers as the debuggers show them.

use std::fs;

use clstep_tests::Scratch;

use crate::support::{BOTH, Debugger::Gdb, PROGRAM};

const LAUNCH: &str = "buffers.cl --global 8 --arg out=uninit:8 --arg things=uninit:8 --item 5";

#[test]
#[ignore = "needs gdb and lldb"]
fn a_pointer_is_its_buffer_and_index() {
    for debugger in BOTH {
        let commands = "
            break 5 || b 5
            continue
            up
            info locals || frame variable
            p own + 1
            p &tile[1][2]
            p/x own
            cl print &things[2].at + 1";
        let expected = "
            row=&out[5], count=&count)
            own = ...&out[5]
            end = ...&out[8] (its end)
            before = ...&out[-1] (outside its 8)
            none = 0x0 || none = 0x0000000000000000
            age = ...&things[5].age
            byte = ...&out[5] + 1 byte
            word = 0x...\"word\"
            &out[6]
            &tile[1][2]
            0x...00000014
            = &things[2].age";
        debugger.batch(LAUNCH, commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn buffers_are_listed_and_drawn_as_they_are_now() {
    for debugger in BOTH {
        let commands = "
            break 5 || b 5
            continue
            cl buffers
            cl show row
            cl show tile
            cl show things.age
            cl show (global int *)row
            cl show rows";
        let expected = "
            out ... global float ... 8  0 to 50 ... 1 NaN: out[2]; 2 unwritten, first out[6]
            things ... global Thing ... 8
            .at.x ... 8 unwritten
            .at.y ... 0 to 40 ... 1 NaN: things[2].at.y; 3 unwritten, first things[5].at.y
            .age ... 0 to 5
            steps ... constant int ... 3  5 to 7
            tile ... local int ... 8  5 to 7 ... 2 unwritten, first tile[1][2]
            out: float[8]
            0 ..::NN++##@@????
            scale: 0 .,:-=+*#%@ 50
            N  1 NaN: out[2]
            0 ..++@@..
            1 ++@@????
            greatest things[5].age = 5
            greatest ((global const int *)out)[2] || greatest ((global int *)out)[2]
            this launch has out, things, steps, tile";
        debugger.batch(LAUNCH, commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb"]
fn what_is_unwritten_goes_back_in_time() {
    let commands = "cl item 7\nbreak 18\ncontinue\ncl buffers\ndelete\ncl item 1\ncl buffers";
    let transcript = Gdb.batch(LAUNCH, commands);
    transcript.shows("out ... 0 to 70\nout ... all 0 ... 7 unwritten, first out[1]");
}

#[test]
#[ignore = "needs gdb"]
fn a_picture_replaces_only_another_of_its_kind() {
    let scratch = Scratch::default();
    scratch.write("photo.png", "someone's data");
    let [ours, theirs] = ["my view.png", "photo.png"].map(|name| scratch.path(name));
    let commands = format!("cl show things {ours:?}\ncl show out {ours:?}\ncl show out {theirs:?}");
    Gdb.batch(LAUNCH, &commands)
        .has(2, "Wrote ")
        .shows("clstep did not draw the file");
    let picture = fs::read(ours).unwrap();
    assert!(picture.starts_with(b"\x89PNG"));
    assert!(String::from_utf8_lossy(&picture).contains("out: float[8]\nduring launch 1, spread"));
    assert_eq!(scratch.read("photo.png"), "someone's data");
}

#[test]
#[ignore = "needs gdb and pyopencl"]
fn a_programs_buffers_are_shown_too() {
    let arguments = format!("--launch 2 --print sums {PROGRAM}");
    let expected = "
        data ... global int ... 8  1 to 1000
        sums ... global int ... 4 ... 4 unwritten
        = &data[3]
        launch 2, add:
        sums = [1001, 1002, 1003, 1004]";
    let transcript = Gdb.batch(&arguments, "cl buffers\np data + 3\ncontinue");
    transcript.shows(expected).ends_with_status(0);
}
