//! `--view` of one launch.

use std::fs::File;
use std::io::BufReader;

use clstep_tests::Scratch;

const NAN: [u8; 3] = [255, 0, 0];
const INFINITY: [u8; 3] = [255, 255, 255];
const UNWRITTEN: [u8; 3] = [140, 140, 140];
const ABOVE: [u8; 3] = [255, 120, 255];
const LEAST: [u8; 3] = [68, 1, 84];
const GREATEST: [u8; 3] = [253, 231, 37];

struct Picture {
    width: usize,
    pixels: Vec<[u8; 3]>,
    words: String,
}

impl Picture {
    /// Draws `subject` after a kernel with these parameters and this body.
    fn of(parameters: &str, body: &str, flags: &[&str], subject: &str) -> Picture {
        let scratch = scratch(parameters, body);
        let view = format!("--view={subject}=x.png");
        scratch
            .clstep(&[&["run", "k.cl", &view], flags].concat())
            .clean_stdout();
        let file = BufReader::new(File::open(scratch.path("x.png")).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut bytes).unwrap();
        Picture {
            width: reader.info().width as usize,
            pixels: bytes.as_chunks().0.to_vec(),
            words: reader.info().utf8_text[0].get_text().unwrap(),
        }
    }

    /// The first pixel of a colour, by rows.
    fn find(&self, colour: [u8; 3]) -> Option<[usize; 2]> {
        let at = self.pixels.iter().position(|&it| it == colour)?;
        Some([at % self.width, at / self.width])
    }

    fn count(&self, colour: [u8; 3]) -> usize {
        self.pixels.iter().filter(|&&it| it == colour).count()
    }

    #[track_caller]
    fn says(&self, lines: &[&str]) -> &Self {
        for line in lines {
            assert!(
                self.words.lines().any(|it| it == *line),
                "{line}\n{}",
                self.words
            );
        }
        self
    }
}

fn scratch(parameters: &str, body: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = format!(
        "typedef struct {{ float2 at; char tag; long id; }} Thing;
        kernel void k({parameters}) {{
            int x = get_global_id(0), y = get_global_id(1), i = y * get_global_size(0) + x;
            {body}
        }}"
    );
    scratch.write("k.cl", source);
    scratch
}

#[test]
fn each_element_has_the_colour_of_its_value_or_its_mark() {
    let body = "if (i != 29) out[i] = i == 10 ? NAN : i == 19 ? -INFINITY : 1000 + 8 * i;";
    let flags = ["--global=8,4", "--arg=out=uninit:32"];
    let picture = Picture::of("global float *out", body, &flags, "out");
    picture.says(&[
        "out: float[32], in rows of 8",
        "least out[0] = 1000, at 0,0",
        "greatest out[31] = 1248, at 7,3",
        "1 NaN: out[10], at 2,1",
        "1 infinity: out[19], at 3,2",
        "1 unwritten: out[29], at 5,3",
    ]);
    let [left, top] = picture.find(LEAST).unwrap();
    let side = picture.find(NAN).unwrap()[1] - top;
    let cell = |x, y| picture.pixels[(top + y * side + 1) * picture.width + left + x * side + 1];
    assert_eq!(
        [cell(2, 1), cell(3, 2), cell(7, 3)],
        [NAN, INFINITY, GREATEST]
    );
    assert_eq!(
        picture
            .find(UNWRITTEN)
            .map(|[x, y]| [(x - left) / side, (y - top) / side]),
        Some([5, 3])
    );
    let greens = [0, 4, 8, 12, 16, 20, 24, 28].map(|i| cell(i % 8, i / 8)[1]);
    assert!(greens.is_sorted_by(|a, b| a < b), "{greens:?}");
}

#[test]
fn a_sound_buffer_has_no_marks() {
    let flags = ["--global=64", "--arg=out=uninit:64"];
    let picture = Picture::of("global int *out", "out[i] = i - 9;", &flags, "out");
    picture.says(&["least out[0] = -9", "greatest out[63] = 54"]);
    assert_eq!(
        [NAN, INFINITY, UNWRITTEN, ABOVE].map(|it| picture.find(it)),
        [None; 4]
    );
}

#[test]
fn one_odd_element_shows_among_many() {
    let body = "if (i != 77777) out[i] = i == 123456 ? NAN : i == 999 ? 1e30f : x % 50;";
    let flags = ["--global=4100,40", "--arg=out=uninit:164000"];
    let picture = Picture::of("global float *out", body, &flags, "out");
    picture.says(&[
        "each cell is the mean of 5x1 elements, unless one stands out",
        "off the scale; greatest out[999] = 1e30, at 999,0",
    ]);
    // More than its key in the captions, of 15 by 15.
    for colour in [NAN, UNWRITTEN, ABOVE] {
        assert!(picture.count(colour) > 15 * 15 + 20, "{colour:?}");
    }
}

#[test]
fn members_lanes_and_channels_are_drawn_apart() {
    let (parameter, flags) = (
        "global Thing *things",
        ["--global=4", "--arg=things=uninit:4"],
    );
    let body = "things[i].at = (float2)(i, -i); things[i].id = LONG_MAX - i;";
    Picture::of(parameter, body, &flags, "things").says(&[
        "greatest things[3].at.x = 3",
        "least things[3].at.y = -3",
        "4 unwritten, first things[0].tag",
        "least things[3].id = 9223372036854775804",
    ]);
    assert!(
        !Picture::of(parameter, body, &flags, "things.at")
            .words
            .contains("unwritten")
    );

    let image = "--arg=out={ image = [4, 2], format = 'bgra:unorm_int8', data = 'uninit:8' }";
    let body = "if (i != 6) write_imagef(out, (int2)(x, y), (float4)(0, x == 1, y, 1));";
    let picture = Picture::of(
        "write_only image2d_t out",
        body,
        &["--global=4,2", image],
        "out.rgb",
    );
    picture.says(&[
        "greatest out[1,0].g = 1",
        "greatest out[0,1].b = 1",
        "1 unwritten: out[2,1].r",
    ]);
    let [green, blue] = [[0, 255, 0], [0, 0, 255]].map(|it| picture.find(it).unwrap());
    assert!(green[0] > blue[0] && green[1] < blue[1]);
}

#[test]
fn the_user_can_choose_the_type_the_width_and_the_range() {
    let flags = ["--global=24", "--arg=bytes=uninit:48"];
    let body = "vstore_half(i / 2.0f, i, (global half *)bytes);";
    let picture = Picture::of("global uchar *bytes", body, &flags, "bytes:half:6:0..2");
    picture.says(&[
        "(bytes as half): half[24], in rows of 6",
        "greatest (bytes as half)[23] = 11.5, at 5,3",
    ]);
    assert!(picture.count(GREATEST) > 15 * picture.count(LEAST));
}

#[test]
fn what_cannot_be_drawn_is_refused_before_the_launch() {
    let scratch = scratch("global Thing *things, int n", "printf(\"ran\");");
    scratch.write("things.png", "data");
    for (view, message) in [
        ("thing=x.png", "no parameter 'thing'"),
        ("n=x.png", "not a buffer"),
        ("things.a=x.png", "it has .at.x, .at.y, .tag, .id"),
        ("things:5=x.png", "4 elements, too few"),
        ("things:wide=x.png", "no width, type or range"),
        ("things=x.jpg", "must end in .png"),
        ("things=none/x.png", "does not exist"),
        ("things=things.png", "both name"),
    ] {
        let flags = [
            "--global=4",
            "--arg=things=zeros:4",
            "--arg=n=1",
            "--view=things=things.png",
        ];
        let finished = scratch.clstep(&[&["run", "k.cl", "--view", view], &flags[..]].concat());
        assert_eq!(finished.stdout, "");
        finished.expect_refusal(&[message]);
    }
    assert_eq!(scratch.read("things.png"), "data");
}
