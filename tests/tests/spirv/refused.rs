//! Modules that are broken, and those that use what clstep lacks.

use crate::{Module, framed};

const LAUNCH: &str = "--global 1 --arg out=zeros:1";

#[test]
#[ignore = "needs spirv-as"]
fn what_we_lack_fails_only_a_launch_that_reaches_it() {
    let declarations = "
        OpDecorate %missing LinkageAttributes \"missing\" Import
        %i128 = OpTypeInt 128 0
        %queue = OpTypeQueue
        %pipe = OpTypePipe ReadOnly
        %no_pipe = OpUndef %pipe
        %missing = OpFunction %void None %signature
        %ignored = OpFunctionParameter %global_int
        OpFunctionEnd";
    let lacking = [
        ("%x = OpUConvert %i128 %1", "an integer of 128 bits"),
        ("%x = OpGetDefaultQueue %queue", "device-side enqueue"),
        ("%x = OpGetNumPipePackets %int %no_pipe %1 %1", "pipes"),
        ("%x = OpFunctionCall %void %missing %at0", "`missing`"),
        ("%x = OpFunctionCall %void %k %at0", "recursion"),
        ("%x = OpDPdx %float %1", "OpDPdx"),
        ("OpNop\n!0x0001ffff", "opcode 65535"),
    ];
    for (instruction, name) in lacking {
        let body = format!(
            "%given = OpLoad %int %at0
            %is_set = OpINotEqual %bool %given %0
            OpBranchConditional %is_set %then %done
            %then = OpLabel
            {instruction}
            OpBranch %done
            %done = OpLabel"
        );
        let module = Module::of_body(declarations, &body);
        let warning = module.run(LAUNCH).expect_status(0).stderr;
        assert!(
            warning.starts_with("warning: ") && warning.contains(name),
            "{warning}"
        );
        let reached = module.run("--global 1 --arg out=[1] --build-options=-w");
        reached.expect_refusal(&["the launch reached", name]);
    }
}

#[test]
#[ignore = "needs spirv-as"]
fn wrong_code_is_named() {
    let wrong = [
        ("put %nothing", "is used but never defined"),
        ("%x = OpIAdd %long %1 %2", "OpIAdd in `k`, line"),
        ("%x = OpCompositeExtract %int %1 0", "has no part 0"),
        ("OpBranch %entry\n%next = OpLabel", "cannot branch to"),
        ("%next = OpLabel", "has no terminator"),
        ("%x = OpLoad %int %7", "is no pointer type"),
    ];
    for (body, problem) in wrong {
        let refused = Module::of_body("", body).run(LAUNCH);
        refused.expect_refusal(&["k.spv: malformed SPIR-V", problem]);
    }
}

#[test]
#[ignore = "needs spirv-as"]
fn broken_files_are_named() {
    let module = Module::of_body("", "put %7");
    let whole = module.bytes();
    let end = whole.len();
    let later = [&whole[..5], &[7], &whole[6..]].concat();
    let broken = [
        (&whole[..0], "magic number"),
        (&whole[..12], "no header"),
        (&whole[..end - 1], "no whole number of words"),
        (&whole[..end - 4], "has no OpFunctionEnd"),
        (&whole[..end - 12], "ends in the middle of OpPtrAccessChain"),
        (&later, "SPIR-V 1.7"),
    ];
    for (bytes, problem) in broken {
        module.0.write("k.spv", bytes);
        module.run(LAUNCH).expect_refusal(&["k.spv", problem]);
    }
    let narrow = framed("", "").replace("Physical64", "Physical32");
    Module::assembled(&narrow, "1.0")
        .run(LAUNCH)
        .expect_refusal(&["`spir64`"]);
}

#[test]
#[ignore = "needs spirv-as"]
fn a_small_module_cannot_ask_for_endless_work() {
    let mut declarations = "%t0 = OpTypeStruct %int\n%c0 = OpConstantComposite %t0 %1\n".to_owned();
    for level in 1..=25 {
        let below = level - 1;
        declarations += &format!(
            "%t{level} = OpTypeStruct %t{below} %t{below}\n\
             %c{level} = OpConstantComposite %t{level} %c{below} %c{below}\n"
        );
    }
    let refused = Module::of_body(&declarations, "%x = OpCompositeExtract %t24 %c25 0").run(LAUNCH);
    refused.expect_refusal(&["a program of more than"]);
}
