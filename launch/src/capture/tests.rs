use super::*;
use crate::{Arg, Description, Source};

#[test]
fn values_and_names_that_toml_cannot_hold_plainly_read_back() {
    let text = "kernel void k(ulong big, float $zero, float payload, double2 ends, char small) {}";
    let mut source = Source::new("k.cl", text);
    source.options = r#"-D 'QUOTED="a\\b"'"#.into();
    let device = Profile::default();
    let compiled = source.compile(&device.target(), &[]).unwrap();
    let ends = [f64::NEG_INFINITY, f64::from_bits(1)];
    let values = [
        u64::MAX.to_le_bytes().to_vec(),
        (-0.0_f32).to_le_bytes().to_vec(),
        0x7fc0_1234_u32.to_le_bytes().to_vec(),
        ends.map(f64::to_le_bytes).concat(),
        vec![0x80],
    ];
    let mut snapshot = Snapshot::of_buffers("k", 1, []);
    snapshot.source = Some(compiled.source);
    snapshot.args = values.clone().map(Arg::Value).into();

    let folder = tempfile::tempdir().unwrap();
    let writer = CaptureWriter::new(folder.path());
    let saved = writer.save(7, &snapshot, Some(&compiled.module), &device);
    let description = Description::read(&saved.unwrap().folder).unwrap();
    let read = description.bind(&compiled.module).unwrap().snapshot;
    assert_eq!(format!("{:?}", read.args), format!("{:?}", snapshot.args));
    let words = |source: &Source| shlex::split(&source.options);
    assert_eq!(words(&read.source.unwrap()), words(&source));
    assert_eq!(description.device, Some(device));
}
