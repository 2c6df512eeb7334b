//! A shader with no host program.

use crate::support::BOTH;

const ABOVE: &str = "../../../../kernels/shaders/above.comp --global 6 --arg values=3,9,1,7,2,5 \
    --arg n=6 --arg limit=4 --arg count=0 --arg items=zeros:3 --spec SCALE=10 --print items";

#[test]
#[ignore = "needs gdb and lldb"]
fn wgsl_shows_its_values_parameters_and_bindings() {
    for debugger in BOTH {
        let commands = "
            print value
            print pair
            print settings.factor
            print offset
            step
            print by
            print value";
        let expected = "
            = 12
            = {5, 2}
            = 3
            = 5
            scale.wgsl:7
            = 3
            = 12";
        let inputs = "--groups 1 --arg x=range:4:10 --arg factor=3 --arg offset=5";
        let session = debugger.batch(&format!("--item 2 --at 14 scale.wgsl {inputs}"), commands);
        session.shows(expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and glslang"]
fn a_shader_is_stepped_in_its_source() {
    for debugger in BOTH {
        let commands = "
            print i
            print limit
            print values[i]
            next
            print slot
            print found.count
            cl why slot
            cl buffers
            continue";
        let expected = "
            above.comp:20
            = 3
            = 4
            = 7
            21...found.items[slot] =
            = 1
            = 2
            slot = 1...above.comp:20
            found.count = 1...above.comp:20
            found.items...global float...3...0 to 90
            items = [90, 70, 50]";
        let session = debugger.batch(&format!("--item 3 --at 20 {ABOVE}"), commands);
        session.shows(expected).ends_with_status(0);
    }
}
