//! Pixels to draw on, and the PNG file that they become.

use std::convert::Infallible;
use std::io::{BufRead, Seek};

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::iso_8859_1::FONT_9X15;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, PrimitiveStyle};
use embedded_graphics::text::{Baseline, Text};

pub type Colour = [u8; 3];

pub const BACKGROUND: Colour = [24, 24, 28];
pub const LETTER_WIDTH: i32 = FONT_9X15.character_size.width as i32;
pub const LETTER_HEIGHT: i32 = FONT_9X15.character_size.height as i32;

/// The keyword and the text by which a file is known as ours.
const SIGNATURE: (&str, &str) = ("Software", "clstep view");

/// Whether a file is a picture that was drawn here, and so holds nobody's data.
pub fn is_drawing(file: impl BufRead + Seek) -> bool {
    png::Decoder::new(file).read_info().is_ok_and(|reader| {
        let mut texts = reader.info().uncompressed_latin1_text.iter();
        texts.any(|it| (it.keyword.as_str(), it.text.as_str()) == SIGNATURE)
    })
}

pub fn text_width(text: &str) -> i32 {
    text.chars().count() as i32 * LETTER_WIDTH
}

/// What is drawn outside it is dropped.
pub struct Canvas {
    pub width: i32,
    pub height: i32,
    pixels: Vec<Colour>,
}

impl Canvas {
    pub fn new(width: i32, height: i32) -> Canvas {
        Canvas {
            width,
            height,
            pixels: vec![BACKGROUND; width as usize * height as usize],
        }
    }

    pub fn paint(
        &mut self,
        [x, y]: [i32; 2],
        [width, height]: [i32; 2],
        colour: impl Fn(i32, i32) -> Colour,
    ) {
        for y in y.max(0)..(y + height).min(self.height) {
            for x in x.max(0)..(x + width).min(self.width) {
                self.pixels[(y * self.width + x) as usize] = colour(x, y);
            }
        }
    }

    pub fn fill(&mut self, corner: [i32; 2], size: [i32; 2], colour: Colour) {
        self.paint(corner, size, |_, _| colour);
    }

    pub fn paste(&mut self, corner @ [left, top]: [i32; 2], other: &Canvas) {
        let pixel = |x, y| other.pixels[((y - top) * other.width + x - left) as usize];
        self.paint(corner, [other.width, other.height], pixel);
    }

    pub fn text(&mut self, corner: [i32; 2], text: &str, [red, green, blue]: Colour) {
        let style = MonoTextStyle::new(&FONT_9X15, Rgb888::new(red, green, blue));
        let Ok(_) = Text::with_baseline(text, corner.into(), style, Baseline::Top).draw(self);
    }

    pub fn ring(&mut self, centre: [i32; 2], diameter: u32, [red, green, blue]: Colour) {
        let style = PrimitiveStyle::with_stroke(Rgb888::new(red, green, blue), 2);
        let Ok(()) = Circle::with_center(centre.into(), diameter)
            .into_styled(style)
            .draw(self);
    }

    pub fn png(&self, description: &str) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encode = || {
            let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
            encoder.set_color(png::ColorType::Rgb);
            encoder.set_compression(png::Compression::Fast);
            encoder.add_text_chunk(SIGNATURE.0.into(), SIGNATURE.1.into())?;
            encoder.add_itxt_chunk("Description".into(), description.into())?;
            let mut writer = encoder.write_header()?;
            writer.write_image_data(self.pixels.as_flattened())?;
            writer.finish()
        };
        encode().expect("the canvas has pixels, and memory takes any write");
        file
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(at, colour) in pixels {
            self.fill([at.x, at.y], [1, 1], [colour.r(), colour.g(), colour.b()]);
        }
        Ok(())
    }
}
