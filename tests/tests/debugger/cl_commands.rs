//! The `cl` commands.

use crate::support::BOTH;

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_item_goes_to_any_work_item() {
    for debugger in BOTH {
        let commands = "
            cl item 10
            next
            p i
            cl item 1
            next
            p i
            p out[1]
            cl item
            cl item 12
            continue";
        let expected = "
            = 10
            = 1
            = 0
            Work-item [1,0,0]: local id [1,0,0] in group [0,0,0], launch 1 of rotate
            the launch has no work-item [12,0,0]
            item 11 has 108";
        debugger
            .batch("rotate.toml", commands)
            .shows(expected)
            .has(1, "item 5 has");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_across_folds_runs_and_draws_grids() {
    for debugger in BOTH {
        let commands = "
            b rotate.cl:12
            continue
            cl across value
            cl across (int2)(i / 3, 1)
            cl across --launch i if value % 4 == 0
            cl across nothing
            continue
            p i";
        let expected = "
            value in group [1,0,0]
            4:  105
            5:  106
            7:  104
            3 work-items are behind
            4-5:  {1, 1}
            6-7:  {2, 1}
            [3,0,0]:   3
            [7,0,0]:   7
            [11,0,0]:  11
            3 of 12 work-items
            nothing
            = 5";
        debugger
            .batch("rotate.toml --item 4", commands)
            .shows(expected)
            .has(0, "item 5 has");

        let commands = "b matmul.cl:13\ncontinue\ncl across tile_a[y][x]\ncl across row / 2";
        let expected = r"
            y\x   4   5   6   7
            0:   0   1   2   3
            3:  24  25  26  27
            y\x  4-7
            0-1:    0
            2-3:    1";
        debugger
            .batch("../../../../kernels/matmul --item 4,0", commands)
            .shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_who_names_the_last_writer() {
    for debugger in BOTH {
        let commands = "
            b rotate.cl:14
            continue
            cl who out[2]
            cl who ring[3]
            cl who value
            cl who in[0]
            cl who out[12]
            cl who 1 + 1
            next
            p out[8]";
        let expected = "
            out[2] was last written by work-item [2,0,0] of group [0,0,0], at rotate.cl:14
            out[i] = value;
            ring[3] was last written by work-item [11,0,0] of group [2,0,0], at rotate.cl:10
            value was last written by work-item [8,0,0] of group [2,0,0], at rotate.cl:13
            in[0] was not written in this launch
            `out[12]` is out of bounds
            = 1090";
        debugger
            .batch("rotate.toml --item 8", commands)
            .shows(expected)
            .has(1, "item 2 has");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_help_lists_the_commands() {
    for debugger in BOTH {
        let transcript = debugger.batch("rotate.toml", "cl help\ncl findings\ncl bogus");
        let expected = "
            cl item X
            cl across EXPR
            cl who EXPR
            cl findings
            No findings
            no command `cl bogus`";
        transcript.shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_print_evaluates_opencl_and_changes_nothing() {
    for debugger in BOTH {
        let commands = "
            b values.cl:28
            continue
            cl print v.wy * 0.5f
            cl print twice(SCALE) + dot(v, v)
            cl print particle
            cl print h
            cl print x = 5
            cl print out[4]
            p x";
        let expected = "
            v.wy * 0.5f = {2, 1}
            dot(v, v) = 36
            particle = {id = 0, at = {0.5, 0.25}, colour = BLUE}
            h = 1.5
            = 1";
        let transcript = debugger.batch("values.toml", commands);
        transcript
            .shows(expected)
            .shows("it would change memory\nit reads out of bounds");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn an_expression_sees_the_kernels_sub_groups_and_cannot_exhaust_memory() {
    let commands = "
        cl print get_max_sub_group_size()
        cl print *(global struct { char bytes[1L << 39]; } *)out
        cl print 6 * 7";
    for debugger in BOTH {
        debugger.batch("rotate.toml", commands).shows("= 4\n= 42");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn cl_across_shows_the_same_round_of_a_loop() {
    for debugger in BOTH {
        debugger
            .batch(
                "idioms.toml",
                "cl break 7 if round == 3\ncontinue\ncl across sum\ncl print sum + round",
            )
            .shows("0:   0\n1:   3\n7:  21\nget here for visit 4\n= 3");
    }
}
