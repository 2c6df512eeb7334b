//! Variables, types, scopes and lines.

use crate::support::{BOTH, Debugger::Gdb};

#[test]
#[ignore = "needs gdb and lldb"]
fn values_look_like_opencl() {
    for debugger in BOTH {
        let commands = "
            b values.cl:22
            continue
            p v
            p pixel
            p cell
            p h
            p is_even
            p pun
            p particle
            p list[2]
            p gain.w
            p table[1]
            p primes[3]
            p shared[0]
            p get_local_size(0)
            p SCALE * 5";
        let expected = "
            = {1, 2, 3, 4}
            = {10, 20, 30, 255}
            = {7, 8, 9}
            = 1.5
            = true
            bits = 1065353216, number = 1
            at = {0.5, 0.25}
            = 2
            = 1
            = 200
            = 7
            = 102
            = 4
            = 15";
        debugger
            .batch("values.toml", commands)
            .shows(expected)
            .shows("colour = BLUE");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn gdb_prints_calls_of_functions() {
    Gdb.batch("values.toml", "p twice(21)\np sqrt(16.0f)\np nothing")
        .shows("= 42\n= 4\nNo symbol \"nothing\"");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn gdb_has_swizzles() {
    let commands = "break 22\ncontinue\np v.wy\np v.lo\np v * 2\ninfo locals";
    let transcript = Gdb.batch("values.toml", commands);
    transcript
        .shows("= {4, 2}\n= {1, 2}\n= {2, 4, 6, 8}\nlist = {0, 1, 2}")
        .has(0, "optimized");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn every_address_space_can_be_changed() {
    for debugger in BOTH {
        let commands = "
            tbreak values.cl:31
            continue
            set var v.y = 5 || expr v.y = 5
            set var particle.id = 10 || expr particle.id = 10
            set var shared[0] = 1000 || expr shared[0] = 1000
            set var table[1] = 0 || expr table[1] = 0
            set var primes[2] = 105 || expr primes[2] = 105
            set var out[4 - 1] = 1 || expr out[4 - 1] = 1
            p out[3]
            continue";
        let transcript = debugger.batch("values.toml --print out", commands);
        transcript
            .shows("= 1\nout = [1028, 20, 424, 428]")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_name_hides_another_from_its_declaration_to_the_end_of_its_block() {
    for debugger in BOTH {
        let commands = "b values.cl:24\ncontinue\np x\nnext\nnext\np x\nnext\np x\np before";
        debugger
            .batch("values.toml", commands)
            .shows("= 1\n= 21\n= 1\nbefore");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn headers_macros_and_long_statements_have_their_own_lines() {
    for debugger in BOTH {
        let commands = "
            b helpers.h:9
            continue
            bt
            finish
            next
            next
            p list[1]";
        let expected = "
            #0...square...side=3...helpers.h:9
            #1...values...values.cl:29
            Value returned is $1 = 9 || Return value: (float)...9
            SWAP(list[1], list[2]);
            out[i] = total
            = 2";
        debugger.batch("values.toml", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn images_and_samplers_are_readable() {
    let launch = r#"large.cl --kernel picture --global 1 --arg out=zeros:1
        --arg image={image=[3,2],format="rgba:float",data="zeros:6"}
        --arg sampler={sampler="linear,clamp-to-edge,normalized"}"#;
    for debugger in BOTH {
        let transcript = debugger.batch(
            launch,
            "p 6 * 7\np image || frame variable image\np sampler",
        );
        transcript
            .shows("= 42\nwidth = 3")
            .shows("height = 2")
            .shows("format = rgba:float");
        transcript.shows("= 42\n= linear,clamp-to-edge,normalized");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn gdb_takes_vector_literals_and_conjunctions() {
    let commands = "
        advance 8
        set var pair = (int2)(3, (int)(4))
        set var sum = out[0] == 0 && i < 1
        p sum
        p pair
        p (int2)(1, 2) + pair
        p INSIDE(3)";
    crate::support::Debugger::Gdb
        .batch("idioms.toml", commands)
        .shows("= 1\n= {3, 4}\n= {4, 6}\n= 1");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_macro_has_the_definition_that_the_present_code_was_compiled_with() {
    let launch = "templates.cl --global 1 --arg out=zeros:1";
    let commands = "
        b doubled
        b tenfold
        b shifted
        b templates.cl:16
        continue
        cl print x * SCALE
        p x * SCALE + 100 || cl print x * SCALE + 100
        continue
        cl print x * SCALE
        p x * SCALE + 100 || cl print x * SCALE + 100
        continue
        p/x SHIFT || cl print SHIFT
        continue
        p/x SHIFT || cl print SHIFT
        p sum
        next
        p/x SHIFT || cl print SHIFT
        next
        cl print SHIFT * 11";
    // With a format, gdb's `print` has only the debug information to go by.
    let expected = "
        x * SCALE = 6
        = 106
        x * SCALE = 30
        = 130
        = 0x5 || SHIFT = 5
        = 0x6 || SHIFT = 6
        = 44
        = 0x7 || SHIFT = 7
        = 77";
    for debugger in BOTH {
        debugger.batch(launch, commands).shows(expected);
    }
}
