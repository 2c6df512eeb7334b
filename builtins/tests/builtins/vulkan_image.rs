use clstep_builtins::image::{Format, Image, Lod, Lookup, VulkanFormat, VulkanSampler};
use clstep_ir::Texel;
use clstep_ir::types::ImageShape;

fn format(name: &str) -> Format {
    name.parse().unwrap()
}

/// Samples an image whose nth pixel is n.
fn sample(image: Image, sampler: &str, lookup: Lookup) -> [f32; 4] {
    let fetch = |offset: u64, pixel: &mut [u8]| {
        assert!(offset < image.byte_size());
        pixel.copy_from_slice(&((offset / 4) as f32).to_le_bytes());
    };
    let color = image.sample(Texel::Float, &sampler.parse().unwrap(), &lookup, fetch);
    color.unwrap().map(f32::from_bits)
}

fn image(shape: ImageShape, size: [u64; 3], levels: u32) -> Image {
    Image {
        levels,
        ..Image::packed(shape, format("r32f"), size)
    }
}

fn at(x: f32, y: f32, z: f32) -> Lookup {
    Lookup {
        at: [x, y, z, 0.0],
        ..Lookup::default()
    }
}

#[test]
fn every_format_keeps_its_pixels_its_code_and_its_name() {
    let bytes: [u8; 16] = std::array::from_fn(|i| 0x31 + i as u8 % 8);
    for format in VulkanFormat::all().map(Format::Vulkan) {
        let (color, mut pixel) = (format.decode(&bytes), [0; 16]);
        format.encode(color, &mut pixel);
        assert_eq!(format.decode(&pixel), color, "{format}");
        assert_eq!(format.to_string().parse(), Ok(format));
        assert_eq!(
            format.vulkan_code().and_then(Format::from_vulkan),
            Some(format)
        );
    }
}

#[test]
fn channels_lie_where_the_name_says() {
    let cases: [(&str, u32, [f32; 4], u32); 8] = [
        ("r5g6b5_unorm", 4, [1.0, 0.0, 0.0, 1.0], 0xf800),
        ("a1r5g5b5_unorm", 8, [0.0, 0.0, 1.0, 1.0], 0x801f),
        (
            "VK_FORMAT_B8G8R8A8_SRGB",
            50,
            [0.5, 0.0, 0.0, 0.2],
            0x33bc_0000,
        ),
        ("rgb10_a2", 64, [1.0, 0.0, 0.0, 1.0], 0xc000_03ff),
        ("r8_snorm", 10, [-2.0, 0.0, 0.0, 0.0], 0x81),
        ("r11f_g11f_b10f", 122, [1.0, -1.0, 1e9, 0.0], 0xf7c0_03c0),
        ("e5b9g9r9_ufloat", 123, [1.0, 0.5, 0.0, 0.0], 0x8001_0100),
        (
            "r10x6g10x6_unorm_2pack16",
            1_000_156_008,
            [0.0, 1.0, 0.0, 0.0],
            0xffc0_0000,
        ),
    ];
    for (name, code, color, bits) in cases {
        let mut pixel = [0; 4];
        format(name).encode(color.map(f32::to_bits), &mut pixel);
        assert_eq!(
            (format(name).vulkan_code(), u32::from_le_bytes(pixel)),
            (Some(code), bits),
            "{name}"
        );
    }
    let (nv12, depth_and_stencil) = (1_000_156_003, 129);
    assert_eq!(Format::of_aspect(nv12, 0x10), Some((format("r8"), [1, 1])));
    assert_eq!(Format::of_aspect(nv12, 0x20), Some((format("rg8"), [2, 2])));
    assert_eq!(Format::of_aspect(nv12, 0x40), None);
    assert_eq!(
        Format::of_aspect(depth_and_stencil, 2),
        Some((format("x8_d24_unorm"), [1, 1]))
    );
    assert_eq!(
        format("bgra:unorm_int8").in_vulkan(),
        Some(format("b8g8r8a8_unorm"))
    );
}

#[test]
fn address_modes_and_filters() {
    let row = image(ImageShape::D1, [4, 1, 1], 1);
    for (sampler, x, expected) in [
        ("repeat", -0.125, 3.0),
        ("mirrored-repeat", 1.375, 2.0),
        ("mirror-clamp-to-edge", -0.375, 1.0),
        ("clamp-to-border,border=7/0/0/0", 1.0, 7.0),
        ("linear,repeat", 0.0, 1.5),
        ("linear,unnormalized", 1.75, 1.25),
        ("linear,reduction=max", 0.5, 2.0),
    ] {
        assert_eq!(
            sample(row, sampler, at(x, 0.0, 0.0))[0],
            expected,
            "{sampler}"
        );
    }
    let square = image(ImageShape::D2, [2, 2, 1], 1);
    let (gather, reference) = (Some(0), Some(1.5));
    assert_eq!(
        sample(
            square,
            "",
            Lookup {
                gather,
                ..at(0.5, 0.5, 0.0)
            }
        ),
        [2.0, 3.0, 1.0, 0.0]
    );
    let compared = Lookup {
        reference,
        ..at(0.5, 0.625, 0.0)
    };
    assert_eq!(sample(square, "linear,compare=less", compared)[0], 0.75);
}

#[test]
fn the_level_of_detail_chooses_levels_and_the_filter() {
    let layers = image(ImageShape::D2Array, [4, 4, 2], 3);
    assert_eq!(layers.byte_size(), 4 * (32 + 8 + 2));
    for (sampler, lod, expected) in [
        ("", Lod::Level(0.5), 16.0),
        ("", Lod::Level(9.0), 41.0),
        ("mipmap=linear", Lod::Level(1.25), 37.25),
        ("bias=3,max-lod=1", Lod::Level(0.0), 36.0),
        ("", Lod::Gradients([0.0, 0.5, 0.0], [0.1, 0.0, 0.0]), 36.0),
        ("min=linear,repeat", Lod::Level(1.0), 37.5),
    ] {
        assert_eq!(
            sample(
                layers,
                sampler,
                Lookup {
                    lod,
                    ..at(0.0, 0.0, 0.9)
                }
            )[0],
            expected,
            "{sampler}"
        );
    }
}

#[test]
fn a_cube_is_filtered_across_its_edges() {
    let cube = image(ImageShape::D2Array, [2, 2, 6], 1);
    let towards = |sampler, x, y, z| {
        sample(
            cube,
            sampler,
            Lookup {
                is_cube: true,
                ..at(x, y, z)
            },
        )[0]
    };
    assert_eq!(towards("", 1.0, 0.5, -0.5), 1.0);
    assert_eq!(towards("", -0.5, -1.0, -0.5), 14.0);
    assert_eq!(towards("linear", 1.0, 0.5, 1.0), (17.0 + 0.0) / 2.0);
    assert!((towards("linear", 1.0, 1.0, 1.0) - (17.0 + 0.0 + 11.0) / 3.0).abs() < 1e-5);
}

#[test]
fn a_sampler_reads_back_from_its_text() {
    let text = "linear,repeat,unnormalized,min=nearest,w=clamp-to-border,bias=-0.25,\
                border=0x1/0x2/0x3/0x4,compare=not-equal,anisotropy=16";
    assert_eq!(text.parse::<VulkanSampler>().unwrap().to_string(), text);
    assert!("linear,wrap".parse::<VulkanSampler>().is_err());
}
