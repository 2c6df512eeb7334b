//! Summaries, windows, searches and reduced pictures of random buffers, against plain loops.

use clstep_buffers::{Array, Mark};
use clstep_compiler::Source;
use clstep_runtime::{Argument, Buffer, Launch, NdRange, Program, View};

/// `None` is left unwritten. The buffer starts some way into its memory.
fn launch_of(values: &[Option<f32>]) -> Launch {
    let built = clstep_compiler::build(
        &Source::new("k.cl", "kernel void k(global float *x) {}"),
        &[],
    );
    let (offset, size) = (128, 4 * values.len() as u64);
    let buffer = Buffer::uninitialized(offset + size).unwrap();
    for (value, at) in values.iter().zip(0..) {
        value.inspect(|value| buffer.write(offset + 4 * at, &value.to_le_bytes()));
    }
    Launch {
        shared: Default::default(),
        program: Program::new(built.product.unwrap().module.clone()).unwrap(),
        kernel: 0,
        args: vec![Argument::Buffer(View {
            offset,
            size,
            ..View::whole(buffer)
        })],
        range: NdRange {
            dimensions: 1,
            global: [1; 3],
            local: [1; 3],
            offset: [0; 3],
            is_local_open: false,
        },
    }
}

fn mark_of(value: Option<f32>) -> Option<Mark> {
    match value {
        None => Some(Mark::Unwritten),
        Some(value) if value.is_nan() => Some(Mark::Nan),
        Some(value) => value.is_infinite().then_some(Mark::Infinity),
    }
}

fn range_of(values: impl Iterator<Item = Option<f32>>) -> Option<[f64; 2]> {
    let finite = values.flatten().filter(|it| it.is_finite());
    let ranges = finite.map(|value| [f64::from(value); 2]);
    ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

#[test]
fn nothing_is_lost_or_moved() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..40 {
        let length = random.usize(1..if round % 4 == 0 { 40_000 } else { 300 });
        let mut values = Vec::from_iter((0..length).map(|_| Some(random.f32() - 0.5)));
        for odd in [None, Some(f32::NAN), Some(f32::INFINITY)].repeat(round % 3) {
            values[random.usize(..length)] = odd;
        }
        let launch = launch_of(&values);
        let array = Array::of_argument(&launch, 0).unwrap();

        let (all, start) = (array.summary().all, random.usize(..length));
        let extremes = all.least.as_ref().zip(all.greatest.as_ref());
        assert_eq!(
            extremes.map(|(a, b)| [a.value, b.value]),
            range_of(values.iter().copied())
        );
        for mark in Mark::ALL {
            let has_mark = |&at: &usize| mark_of(values[at]) == Some(mark);
            assert_eq!(
                all.tally(mark).count,
                (0..length).filter(has_mark).count() as u64
            );
            let next = (start..length).chain(0..start).find(has_mark);
            assert_eq!(array.find(mark, start as u64), next.map(|at| at as u64));
        }
        let window = array.elements(start as u64..start as u64 + 9);
        let marks = values[start..].iter().take(9).map(|&it| mark_of(it));
        assert!(window.iter().map(|it| it.numbers[0].mark).eq(marks));

        let width = random.u64(1..=length as u64);
        let height = (length as u64).div_ceil(width);
        let region = [width, height].map(|size| {
            let start = random.u64(..size);
            start..random.u64(start + 1..=size)
        });
        let size = [random.u32(1..20), random.u32(1..20)];
        let picture = array
            .reduce_region(&[0], &[width, height], region.clone(), size)
            .remove(0);
        assert!(picture.size[0] <= size[0] && picture.size[1] <= size[1]);
        for (cell, at) in picture.cells.iter().zip(0..) {
            let place = [
                at % u64::from(picture.size[0]),
                at / u64::from(picture.size[0]),
            ];
            let [columns, rows] = [0, 1].map(|axis| {
                let start = region[axis].start + place[axis] * picture.step[axis];
                start..region[axis].end.min(start + picture.step[axis])
            });
            let indexes = rows.flat_map(|y| columns.clone().map(move |x| y * width + x));
            let own = Vec::from_iter(indexes.filter_map(|at| values.get(at as usize).copied()));
            assert_eq!(cell.is_some(), !own.is_empty());
            let Some(cell) = cell else { continue };
            assert_eq!(cell.range, range_of(own.iter().copied()));
            assert_eq!(cell.mark, own.into_iter().filter_map(mark_of).max());
            assert_eq!(mark_of(values[cell.index as usize]), cell.mark);
        }
    }
}

#[test]
fn a_cell_shows_its_mean_unless_a_value_stands_out() {
    let mut values = Vec::from_iter((0..10_000).map(|at| Some((at % 2) as f32)));
    values[4321] = Some(-30.0);
    let launch = launch_of(&values);
    let array = Array::of_argument(&launch, 0).unwrap();
    let cells = array.reduce(&[0], &[10_000], [100, 1]).remove(0).cells;
    let shown = [42, 43].map(|at| cells[at].map(|cell| (cell.value, cell.index)));
    assert_eq!(shown, [Some((Some(0.5), 4200)), Some((Some(-30.0), 4321))]);
}

#[test]
fn the_slices_of_a_volume_lie_side_by_side() {
    let launch = launch_of(&Vec::from_iter((0..12).map(|at| Some(at as f32))));
    let array = Array::of_argument(&launch, 0).unwrap();
    let picture = array.reduce(&[0], &[2, 2, 3], [9, 9]).remove(0);
    let letter = |cell: &Option<_>| {
        cell.map_or(" ".into(), |it: clstep_buffers::Cell| {
            format!("{:x}", it.index)
        })
    };
    let rows = picture.cells.chunks(picture.size[0] as usize);
    let rows = Vec::from_iter(rows.map(|row| String::from_iter(row.iter().map(letter))));
    assert_eq!(rows, ["01 45", "23 67", "     ", "89   ", "ab   "]);
}
