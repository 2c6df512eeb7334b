use clstep_builtins::image::{Coordinates, Fault, Format, Image, Sampler};
use clstep_ir::types::ImageShape;
use clstep_ir::{ImageQuery, Texel};

fn image(shape: ImageShape, size: [u64; 3]) -> Image {
    Image::packed(shape, "r:float".parse().unwrap(), size)
}

/// Reads red from an image whose nth pixel is n + 1.
fn read(image: Image, sampler: &str, at: Coordinates) -> Result<f32, Fault> {
    let fetch = |offset: u64, pixel: &mut [u8]| {
        assert!(offset < image.byte_size());
        pixel.copy_from_slice(&((offset / 4 + 1) as f32).to_le_bytes());
    };
    let sampler = sampler.parse::<Sampler>().unwrap().bits();
    image
        .read(Texel::Float, sampler, at, fetch)
        .map(|color| f32::from_bits(color[0]))
}

#[test]
fn addressing_and_filtering() {
    let row = image(ImageShape::D1, [4, 1, 1]);
    for (sampler, x, expected) in [
        ("nearest", 2.9, 3.0),
        ("nearest", -1e30, 1.0),
        ("nearest,clamp", -0.1, 0.0),
        ("nearest,repeat,normalized", -0.1, 4.0),
        ("nearest,mirrored-repeat,normalized", 1.3, 3.0),
        ("nearest,mirrored-repeat,normalized", 1.0, 4.0),
        ("linear", 1.75, 2.25),
        ("linear", f32::INFINITY, 4.0),
        ("linear,clamp", 4.0, 2.0),
        ("linear,none", 0.25, 1.0),
        ("linear,repeat,normalized", 1.0, 2.5),
        ("linear,mirrored-repeat,normalized", -0.5, 2.5),
    ] {
        let found = read(row, sampler, Coordinates::Float([x, 0.0, 0.0]));
        assert_eq!(found, Ok(expected), "{sampler} at {x}");
    }
}

#[test]
fn slices_are_filtered_and_layers_are_not() {
    let at = Coordinates::Float([1.0, 1.0, 1.0]);
    assert_eq!(
        read(image(ImageShape::D3, [2, 2, 2]), "linear", at),
        Ok(4.5)
    );
    assert_eq!(
        read(image(ImageShape::D2Array, [2, 2, 2]), "linear", at),
        Ok(6.5)
    );
    let layers = image(ImageShape::D1Array, [2, 3, 1]);
    assert_eq!(read(layers, "none", Coordinates::Int([1, 9, 0])), Ok(6.0));
    assert_eq!(layers.query(ImageQuery::ArraySize), 3);
}

#[test]
fn undefined_accesses_are_faults() {
    let (square, at) = (
        image(ImageShape::D2, [2, 2, 1]),
        Coordinates::Int([0, 2, 0]),
    );
    assert_eq!(
        read(square, "none", at).unwrap_err().to_string(),
        "pixel (0, 2) is outside the image"
    );
    assert!(matches!(
        read(square, "normalized", at),
        Err(Fault::BadSampler(_))
    ));
    let write = |texel, x| {
        square
            .write(texel, [x, 0, 0], [0; 4], |_, _| panic!())
            .unwrap_err()
    };
    assert!(write(Texel::Float, -1).is_out_of_range());
    assert_eq!(
        write(Texel::Signed, 0),
        Fault::WrongType {
            format: square.format
        }
    );
}

#[test]
fn colours_are_rounded_saturated_and_ordered() {
    let floats = |color: [f32; 4]| color.map(f32::to_bits);
    let cases: [(&str, [u32; 4], &[u8]); 7] = [
        (
            "bgra:unorm_int8",
            floats([2.0, 0.5, -1.0, f32::NAN]),
            &[0, 128, 255, 0],
        ),
        ("ra:snorm_int8", floats([-0.5, 0.0, 0.0, 9.0]), &[0xc0, 127]),
        (
            "rgb:unorm_short_565",
            floats([1.0, 0.0, 1.0 / 31.0, 0.0]),
            &[1, 0xf8],
        ),
        ("srgba:unorm_int8", floats([0.5; 4]), &[188, 188, 188, 128]),
        ("a:half_float", floats([0.0, 0.0, 0.0, 1.5]), &[0, 0x3e]),
        ("rg:signed_int8", [-300i32 as u32, 300, 0, 0], &[0x80, 0x7f]),
        ("r:unsigned_int16", [70000, 0, 0, 0], &[0xff, 0xff]),
    ];
    for (name, color, expected) in cases {
        let format: Format = name.parse().unwrap();
        let mut pixel = vec![0; format.pixel_size()];
        format.encode(color, &mut pixel);
        assert_eq!(pixel, expected, "{name}");
    }
    let decode = |name: &str| name.parse::<Format>().unwrap().decode(&[51]);
    assert_eq!(decode("luminance:unorm_int8"), floats([0.2, 0.2, 0.2, 1.0]));
    assert_eq!(decode("r:unsigned_int8"), [51, 0, 0, 1]);
}

#[test]
fn every_format_keeps_its_pixels_and_its_name() {
    let bytes: [u8; 16] = std::array::from_fn(|i| 0x31 + i as u8 % 8);
    for format in Format::all() {
        let mut pixel = vec![0; format.pixel_size()];
        format.encode(format.decode(&bytes), &mut pixel);
        assert_eq!(pixel, bytes[..pixel.len()], "{format}");
        assert_eq!(format.to_string().parse(), Ok(format));
        let (order, ty) = format.opencl_codes().unwrap();
        assert_eq!(Format::from_codes(order, ty), Some(format));
    }
    let error = "srgba:float".parse::<Format>().unwrap_err().to_string();
    assert_eq!(
        error,
        "`srgba:float` is no image format; `srgba` goes with unorm_int8"
    );
    assert!("linear,nearest".parse::<Sampler>().is_err());
}
