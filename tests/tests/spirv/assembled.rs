//! Instructions that clang seldom emits, in modules that are written by hand.

use std::fs;

use clstep_tests::assemble;

use crate::{Module, framed};

#[track_caller]
fn expect_values(module: &Module, flags: &str, values: &[i32]) {
    let launch = format!(
        "--global 1 --arg out=zeros:{} --print out {flags}",
        values.len()
    );
    assert_eq!(
        module.run(&launch).clean_stdout(),
        format!("out = {values:?}\n")
    );
}

#[test]
#[ignore = "needs spirv-as"]
fn every_version_in_both_byte_orders() {
    for minor in 0..=6 {
        let module = Module::assembled(&framed("", "put %7"), &format!("1.{minor}"));
        expect_values(&module, "", &[7]);
        let mut bytes = module.bytes();
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
        module.0.write("k.spv", bytes);
        expect_values(&module, "", &[7]);
    }
}

#[test]
#[ignore = "needs spirv-as"]
fn integers_of_odd_widths_wrap_and_keep_their_sign() {
    let declarations = "
        %i3 = OpTypeInt 3 0
        %i24 = OpTypeInt 24 0
        %global_i24 = OpTypePointer CrossWorkgroup %i24
        %bool3 = OpTypeVector %bool 3
        %yes = OpConstantTrue %bool
        %no = OpConstantFalse %bool
        %mask = OpConstantComposite %bool3 %no %yes %yes";
    let body = "
        %seven = OpUConvert %i3 %7
        %sum = OpIAdd %i3 %seven %seven
        %unsigned = OpUConvert %int %sum
        put %unsigned
        %signed = OpSConvert %int %sum
        put %signed
        %quotient = OpSDiv %i3 %sum %seven
        %two = OpSConvert %int %quotient
        put %two
        %bits = OpBitcast %i3 %mask
        %six = OpUConvert %int %bits
        put %six
        put %minus7
        %bytes = OpBitcast %global_i24 %at4
        %narrow = OpUConvert %i24 %3
        %old = OpLoad %i24 %bytes Aligned 4
        OpStore %bytes %narrow Aligned 4
        %wide = OpUConvert %int %old
        put %wide";
    let values = [6, -2, 2, 6, -0x100_0000 + 3, 0xff_fff9];
    expect_values(&Module::of_body(declarations, body), "", &values);
}

#[test]
#[ignore = "needs spirv-as"]
fn remainders_fields_carries_and_dots() {
    let declarations = "
        %pair = OpTypeStruct %int %int
        %packed = OpConstant %int 0x01ff0203
        %f7 = OpConstant %float -7
        %f3 = OpConstant %float 3";
    let body = "
        %mod = OpSMod %int %minus7 %3
        put %mod
        %rem = OpSRem %int %minus7 %3
        put %rem
        %fmod = OpFMod %float %f7 %f3
        %whole = OpConvertFToS %int %fmod
        put %whole
        %field = OpBitFieldSExtract %int %7 %1 %2
        put %field
        %inserted = OpBitFieldInsert %int %minus7 %1 %1 %2
        put %inserted
        %reversed = OpBitReverse %int %2
        put %reversed
        %sum = OpIAddCarry %pair %minus7 %7
        %carry = OpCompositeExtract %int %sum 1
        put %carry
        %product = OpSMulExtended %pair %minus7 %7
        %high = OpCompositeExtract %int %product 1
        put %high
        %dot = OpSUDot %int %packed %packed PackedVectorFormat4x8Bit
        put %dot";
    let values = [2, -1, 2, -1, -5, 1 << 30, 1, -1, 9 + 4 - 255 + 1];
    let text = framed(declarations, body);
    expect_values(&Module::assembled(&text, "1.6"), "", &values);
}

#[test]
#[ignore = "needs spirv-as"]
fn specialisation_reaches_operations_and_the_lengths_of_arrays() {
    let declarations = "
        OpName %count \"count\"
        OpDecorate %count SpecId 4
        OpDecorate %flag SpecId 5
        %count = OpSpecConstant %int 2
        %flag = OpSpecConstantFalse %bool
        %length = OpSpecConstantOp %int IMul %count %3
        %chosen = OpSpecConstantOp %int Select %flag %7 %length
        %both = OpSpecConstantComposite %int2 %length %count
        %second = OpSpecConstantOp %int CompositeExtract %both 1
        %row = OpTypeArray %int %length
        %private_row = OpTypePointer Function %row";
    let body = "
        %variable = OpVariable %private_row Function
        %size = OpSizeOf %int %variable
        put %size
        put %chosen
        put %second";
    let module = Module::of_body(declarations, body);
    expect_values(&module, "", &[24, 6, 2]);
    expect_values(&module, "--spec count=5 --spec 5=true", &[60, 7, 5]);
}

#[test]
#[ignore = "needs spirv-as"]
fn large_arrays_are_values_too() {
    let declarations = "
        %100 = OpConstant %int 100
        %row = OpTypeArray %int %100
        %zeros = OpConstantNull %row";
    // Each iteration swaps the two arrays, and counts in the one that it moves back.
    let body = "
        %start = OpCompositeInsert %row %7 %zeros 99
        OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %row %start %entry %b %loop
        %b = OpPhi %row %zeros %entry %changed %loop
        %turn = OpPhi %int %0 %entry %next %loop
        %next = OpIAdd %int %turn %1
        %changed = OpCompositeInsert %row %next %a 0
        %goes_on = OpULessThan %bool %next %3
        OpBranchConditional %goes_on %loop %done
        %done = OpLabel
        %a0 = OpCompositeExtract %int %a 0
        put %a0
        %a99 = OpCompositeExtract %int %a 99
        put %a99
        %b0 = OpCompositeExtract %int %b 0
        put %b0";
    expect_values(&Module::of_body(declarations, body), "", &[1, 7, 2]);
}

#[test]
#[ignore = "needs spirv-as"]
fn a_copy_may_have_its_size_at_run_time() {
    let body = "
        put %7
        put %minus7
        %seven = OpLoad %int %at0
        OpCopyMemorySized %at2 %at0 %seven Aligned 4";
    expect_values(&Module::of_body("", body), "", &[7, -7, 7, 0xff_fff9]);
}

#[test]
#[ignore = "needs spirv-as"]
fn float_atomics_lose_no_update() {
    let declarations = "
        %global_float = OpTypePointer CrossWorkgroup %float
        %half = OpConstant %float 0.5";
    let body = "
        %sum = OpBitcast %global_float %at0
        %old = OpAtomicFAddEXT %float %sum %1 %0 %half
        %next = OpPtrAccessChain %global_float %sum %1
        %greatest = OpAtomicFMaxEXT %float %next %1 %0 %old";
    let ran = Module::of_body(declarations, body)
        .run("--global 1024 --local 64 --arg out=zeros:2 --print out");
    let expected = [512f32, 511.5].map(f32::to_bits);
    assert_eq!(ran.clean_stdout(), format!("out = {expected:?}\n"));
}

#[test]
#[ignore = "needs spirv-as"]
fn an_assumption_that_fails_is_a_finding() {
    let body = "
        %given = OpLoad %int %at0
        %holds = OpINotEqual %bool %given %0
        OpAssumeTrueKHR %holds";
    let module = Module::of_body("", body);
    assert_eq!(module.run("--global 1 --arg out=[1]").clean_stdout(), "");
    let stderr = module
        .run("--global 1 --arg out=[0]")
        .expect_status(1)
        .stderr;
    assert!(
        stderr.starts_with("error[assertion]: the program assumes a condition that is false"),
        "{stderr}"
    );
    let unchecked = module.run("--global 1 --arg out=[0] --checks default,no-assertion");
    assert_eq!(unchecked.clean_stdout(), "");
}

#[test]
#[ignore = "needs spirv-as"]
fn a_finding_points_into_a_disassembly_that_assembles_again() {
    let module = Module::of_body("", "put %7\nput %minus7");
    let stderr = module
        .run("--global 1 --arg out=zeros:1 --report r")
        .expect_status(1)
        .stderr;
    let finding = &module.0.report("r")[0];
    let listing = module.0.path(finding["file"].as_str().unwrap());
    let text = fs::read_to_string(&listing).unwrap();
    let line = text
        .lines()
        .nth(finding["line"].as_u64().unwrap() as usize - 1)
        .unwrap();
    assert!(
        line.trim().starts_with("OpStore %") && line.ends_with("%i32_4294967289"),
        "{line}"
    );
    assert!(stderr.contains(line), "{stderr}");

    assemble(&listing, &module.0.path("k.spv"), "1.4");
    let again = module
        .run("--global 1 --arg 0=zeros:2 --print 0")
        .clean_stdout();
    assert!(again.ends_with(" = [7, -7]\n"), "{again}");
}

#[test]
#[ignore = "needs spirv-as and gdb"]
fn the_debugger_steps_through_the_disassembly() {
    let module = Module::of_body("", "put %7\nput %3");
    let words =
        "debug k.spv --global 1 --arg out=zeros:2 --debugger gdb --batch --ex next --ex next";
    let ran = module.0.clstep(&words.split(' ').collect::<Vec<_>>());
    let stdout = ran.expect_status(0).stdout;
    let first = stdout.find("OpStore %out %i32_7").expect(&stdout);
    assert!(stdout[first..].contains(" %i32_3"), "{stdout}");
}
