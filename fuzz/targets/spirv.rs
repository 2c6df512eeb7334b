#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    clstep_fuzz::spirv(input);
});
