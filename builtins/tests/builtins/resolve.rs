use clstep_builtins::{is_builtin, resolve};
use clstep_ir::{Binary, Cast, Op};

use crate::support::{compile, parse};

/// The chosen form, and the number of warnings.
fn chosen(call: &str) -> (String, usize) {
    let call = compile(call).call;
    let params: Vec<_> = call.params.iter().map(ToString::to_string).collect();
    (
        format!("{}({})", call.result, params.join(", ")),
        call.warnings.len(),
    )
}

#[test]
fn conversions_rank_as_in_clang() {
    for (call, form) in [
        ("mul24(char, short)", "int(int, int)"),
        ("max(uchar, uchar)", "uchar(uchar, uchar)"),
        ("fmax(float4, int)", "float4(float4, float)"),
        ("pow(float4, double)", "float4(float4, float4)"),
        ("select(float, float, bool)", "float(float, float, int)"),
        ("native_sqrt(int)", "float(float)"),
        ("abs(short3)", "ushort3(short3)"),
        ("isnan(double)", "int(double)"),
        ("isnan(half2)", "short2(half2)"),
        ("upsample(short, int)", "int(short, ushort)"),
        (
            "shuffle2(float2, float2, uint8)",
            "float8(float2, float2, uint8)",
        ),
        ("convert_float(bool)", "float(int)"),
        ("atom_add(local int*, long)", "int(local int *, int)"),
        (
            "vload3(int, constant char*)",
            "char3(ulong, constant char *)",
        ),
        ("to_local(generic float2*)", "local float2 *(float2 *)"),
        (
            "read_imageh(image2d_t, int, float2)",
            "half4(read_only image2d_t, uint, float2)",
        ),
    ] {
        assert_eq!(chosen(call), (form.into(), 0), "{call}");
    }
}

#[test]
fn calls_that_only_some_compilers_take_get_a_warning() {
    for (call, form) in [
        ("max(int, uint)", "uint(uint, uint)"),
        ("min(ulong, int)", "ulong(ulong, ulong)"),
        ("clamp(float, int, int)", "float(float, float, float)"),
        ("sqrt(int)", "float(float)"),
        ("pow(float, double)", "double(double, double)"),
        ("clamp(int, float, int)", "float(float, float, float)"),
        (
            "vload_half(ulong, global ushort*)",
            "float(ulong, global ushort *)",
        ),
        ("atomic_load(global uint*)", "uint(global uint *)"),
    ] {
        assert_eq!(chosen(call), (form.into(), 1), "{call}");
    }
    let (name, args) = parse("ctz(int)");
    assert!(resolve(name, &args, 120).unwrap().warnings[0].contains("-cl-std=CL2.0"));
}

#[test]
fn calls_with_no_evident_meaning_are_refused() {
    for call in [
        "max(int4, float4)",
        "dot(float8, float8)",
        "as_float(short)",
        "convert_int4(int2)",
        "atomic_add(global float*, float)",
        "atomic_inc(int*)",
        "vload4(int, global float4*)",
        "vstore2(int2, int, constant int*)",
        "read_imagef(write_only image2d_t, int2)",
        "get_global_id()",
        "sin(struct)",
    ] {
        let (name, args) = parse(call);
        assert!(resolve(name, &args, 300).is_err(), "{call}");
    }
    for name in [
        "convert_float_sat",
        "convert_int5",
        "vload",
        "vload4_rte",
        "native_erf",
        "recip",
    ] {
        assert!(!is_builtin(name), "{name}");
    }
}

#[test]
fn an_error_lists_the_forms() {
    let (name, args) = parse("ldexp(float2, int4)");
    let error = resolve(name, &args, 120).unwrap_err();
    assert_eq!(error.to_string(), "no form of `ldexp` takes (float2, int4)");
    let notes = [
        "it can be called as `Tn ldexp(Tn, intn)`",
        "it can be called as `Tn ldexp(Tn, int)`",
        "where T is one of half, float, double; n is one of absent, 2, 3, 4, 8, 16",
    ];
    assert_eq!(error.notes(), notes);
}

#[test]
fn functions_with_effects_give_valid_ir() {
    for call in [
        "async_work_group_copy(local float3*, global const float3*, int, int)",
        "async_work_group_strided_copy(global int*, local int*, int, int, event_t)",
        "wait_group_events(int, event_t*)",
        "atomic_xchg(global float*, float)",
        "atom_cmpxchg(global ulong*, ulong, ulong)",
        "atomic_compare_exchange_weak_explicit(global atomic_float*, float*, float, int, int, int)",
        "atomic_flag_test_and_set(local atomic_int*)",
        "atomic_store_explicit(global atomic_double*, double, int)",
        "work_group_broadcast(half, int, int, int)",
        "sub_group_scan_exclusive_min(ulong)",
        "get_global_linear_id()",
        "get_sub_group_size()",
        "get_fence(generic int*)",
        "vstorea_half3_rtn(double3, int, global half*)",
        "write_imageh(write_only image1d_array_t, int2, half4)",
        "read_imageui(image3d_t, sampler_t, float4)",
        "get_image_dim(image3d_t)",
        "as_uint2(global int*)",
    ] {
        assert!(compile(call).call.warnings.is_empty(), "{call}");
    }
}

#[test]
fn a_math_function_is_defined_once_and_called_for_each_lane() {
    let module = compile("native_exp(float4)").module;
    let functions: Vec<_> = module.functions.values().collect();
    assert_eq!(
        (functions.len(), functions[0].name.as_str()),
        (2, "native_exp.f32")
    );
    assert!(functions[0].is_builtin);
    assert_eq!(
        functions[1]
            .insts()
            .filter(|inst| matches!(inst.op, Op::Call(_)))
            .count(),
        4
    );
}

#[test]
fn only_a_conversion_that_does_not_saturate_is_watched() {
    let is_watched = |call| {
        compile(call)
            .module
            .functions
            .values()
            .flat_map(|f| f.insts())
            .any(|inst| {
                matches!(
                    inst.op,
                    Op::Cast(Cast::FloatToSigned) | Op::Binary(Binary::SAdd | Binary::SMul)
                )
            })
    };
    assert!(is_watched("convert_int_rte(float)"));
    for call in [
        "convert_int_sat(float)",
        "convert_float_rtz(int)",
        "mad_sat(int, int, int)",
    ] {
        assert!(!is_watched(call), "{call}");
    }
}
