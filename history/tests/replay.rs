//! Random programs of writes, fills, copies and launches, against a copy kept after each of them.

use std::sync::Arc;

use clstep_compiler::Source;
use clstep_history::{BufferId, History, HostCall, Memory, Recorder, Writer};
use clstep_runtime::{
    Argument, Buffer, Control, Engine, Launch, NdRange, Output, Program, Settings, View,
};

const LENGTH: u64 = 1024;
const BUFFERS: usize = 3;

const SOURCE: &str = "
kernel void mix(global const uint *in, global uint *out, uint every) {
    uint i = get_global_id(0);
    if (i % every == 0)
        out[i] = out[i] * 3 + in[1023 - i];
}";

struct Silence;

impl Output for Silence {
    fn text(&self, _: &[u8]) {}
}

/// For each element of each buffer: its value, and the launch that wrote it, if one did.
type State = Vec<Vec<(u32, Option<u64>)>>;

/// Runs a random program, and gives the state before each launch.
fn run(seed: u64, recorder: &Arc<Recorder>) -> (Vec<Arc<Buffer>>, Vec<State>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let linked = clstep_compiler::build(&Source::new("mix.cl", SOURCE), &[]).product;
    let linked = linked.unwrap();
    let program = Program::in_host(linked.module.clone(), &Arc::default()).unwrap();
    recorder.program_built(&program, &linked);
    let buffers = [(); BUFFERS].map(|()| Buffer::uninitialized(4 * LENGTH).unwrap());
    let mut writers = vec![vec![None; LENGTH as usize]; BUFFERS];
    let call = || HostCall {
        function: "call".into(),
        place: None,
    };
    let (engine, mut states) = (Engine::new(Some(1)), Vec::new());
    while states.len() < 60 {
        let to = random.usize(..BUFFERS);
        let from = (to + random.usize(1..BUFFERS)) % BUFFERS;
        let first = random.usize(..LENGTH as usize);
        let elements = first..random.usize(first + 1..=LENGTH as usize);
        let run = 4 * elements.start as u64..4 * elements.end as u64;
        match random.u8(..8) {
            0 => {
                let bytes: Vec<_> = run.clone().map(|_| random.u8(..)).collect();
                buffers[to].write(run.start, &bytes);
                writers[to][elements].fill(None);
                (recorder.wrote(&buffers[to], vec![(run, 0)], call())).unwrap();
            }
            1 => {
                buffers[to].fill(run.clone(), &[1, 2]);
                writers[to][elements].fill(None);
                (recorder.filled(&buffers[to], vec![run], &[1, 2], call())).unwrap();
            }
            2 => {
                buffers[to].copy_from(run.start, &buffers[from], 0, run.end - run.start);
                let copied = writers[from][..elements.len()].to_vec();
                writers[to][elements].copy_from_slice(&copied);
                (recorder.copied(&buffers[to], &buffers[from], vec![(run, 0)], call())).unwrap();
            }
            _ => {
                let pair = |(buffer, writers): (&Arc<Buffer>, &Vec<_>)| {
                    let values = words(&View::whole(buffer.clone()).to_vec());
                    values.into_iter().zip(writers.clone()).collect()
                };
                states.push(buffers.iter().zip(&writers).map(pair).collect());
                let (number, every) = (states.len() as u64, random.u32(1..5));
                let written = writers[to].iter_mut().step_by(every as usize);
                written.for_each(|writer| *writer = Some(number));
                let view = |index: usize| Argument::Buffer(View::whole(buffers[index].clone()));
                let every = Argument::Value(every.to_le_bytes().into());
                let launch = Launch {
                    shared: Default::default(),
                    program: program.clone(),
                    kernel: 0,
                    args: vec![view(from), view(to), every],
                    range: NdRange {
                        dimensions: 1,
                        global: [LENGTH, 1, 1],
                        local: [64, 1, 1],
                        offset: [0; 3],
                        is_local_open: false,
                    },
                };
                let settings = Settings::default();
                (recorder.begin_launch(&launch, &settings, number, true)).unwrap();
                let outcome = engine.run(&launch, &settings, &Silence, &Control::new());
                recorder.end_launch(&launch, outcome.ok().as_ref()).unwrap();
            }
        }
    }
    (buffers.into(), states)
}

fn words(bytes: &[u8]) -> Vec<u32> {
    let words = bytes.as_chunks().0.iter();
    words.map(|word| u32::from_le_bytes(*word)).collect()
}

/// Goes back through all the launches that a history has, and returns how many those are.
fn check(history: &mut History, ids: &[BufferId], states: &[State]) -> usize {
    let launches = history.launches().rev();
    let launches: Vec<_> = launches.map(|(start, it)| (start, it.clone())).collect();
    for (start, launch) in &launches {
        let restored = history.restore(*start).unwrap().launch;
        for argument in 0..2 {
            let buffer = launch.argument(argument).unwrap().buffer;
            let index = ids.iter().position(|id| *id == buffer).unwrap();
            let wanted = &states[launch.number as usize - 1][index];
            let values = words(&restored.args[argument].view().unwrap().to_vec());
            assert!(values.iter().eq(wanted.iter().map(|it| &it.0)));

            let element = launch.number * 37 % LENGTH;
            let bytes = 4 * element..4 * element + 4;
            let origin = history.origin(Memory { buffer, bytes }, *start).unwrap();
            let writer = match origin.writer {
                Writer::Forgotten if history.is_truncated() => continue,
                Writer::WorkItem(write) => {
                    let item = write.group * 64 + u64::from(write.item);
                    assert_eq!(item, origin.memory.bytes.start / 4);
                    Some(history.launch(origin.moment).number)
                }
                Writer::Host(_) | Writer::Nothing => None,
                other => panic!("{other:?}"),
            };
            assert_eq!(writer, wanted[element as usize].1);
        }
    }
    launches.len()
}

fn identify(history: &History, buffers: &[Arc<Buffer>]) -> Vec<BufferId> {
    let ids = buffers.iter().map(|buffer| history.identify(buffer));
    ids.collect::<Option<_>>().unwrap()
}

#[test]
fn every_moment_is_made_again_with_much_memory_or_little() {
    for (seed, limit) in [(1, 1 << 30), (2, 100_000), (3, 10_000)] {
        let folder = tempfile::tempdir().unwrap();
        let recorder = Arc::new(Recorder::new(folder.path(), 1 << 30));
        let own = History::follow(&recorder, Some(1));
        let (buffers, states) = run(seed, &recorder);
        let history = &mut History::open(folder.path(), limit, Some(1)).unwrap()[0];
        assert_eq!(check(history, &identify(&own, &buffers), &states), 60);
        assert_eq!(history.was_short_of_memory(), limit < 1 << 30);
        assert!(!history.is_truncated());
    }
}

#[test]
fn a_full_log_forgets_its_start_and_keeps_to_its_limit() {
    let (folder, limit) = (tempfile::tempdir().unwrap(), 100_000);
    let recorder = Arc::new(Recorder::new(folder.path(), limit));
    let mut history = History::follow(&recorder, Some(1));
    let (buffers, states) = run(4, &recorder);
    history.catch_up().unwrap();
    let ids = identify(&history, &buffers);
    assert!((5..60).contains(&check(&mut history, &ids, &states)));
    assert!(history.is_truncated());
    assert_eq!(history.launches().next_back().unwrap().1.number, 60);
    let files = folder.path().read_dir().unwrap();
    let sizes = files.map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() <= limit);
}

#[test]
fn a_wide_store_is_the_writer_of_each_of_its_bytes_and_of_no_other() {
    let source =
        "kernel void spread(global int *out) { vstore3((int3)7, 0, out + 4 * get_global_id(0)); }";
    let linked = clstep_compiler::build(&Source::new("spread.cl", source), &[]).product;
    let linked = linked.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let recorder = Arc::new(Recorder::new(folder.path(), 1 << 20));
    let mut history = History::follow(&recorder, Some(1));
    let buffer = Buffer::uninitialized(48).unwrap();
    let launch = Launch {
        shared: Default::default(),
        program: Program::new(linked.module.clone()).unwrap(),
        kernel: 0,
        args: vec![Argument::Buffer(View::whole(buffer.clone()))],
        range: NdRange {
            dimensions: 1,
            global: [3, 1, 1],
            local: [3, 1, 1],
            offset: [0; 3],
            is_local_open: false,
        },
    };
    recorder.program_built(&launch.program, &linked);
    let settings = Settings::default();
    recorder.begin_launch(&launch, &settings, 1, true).unwrap();
    let outcome = Engine::new(Some(1)).run(&launch, &settings, &Silence, &Control::new());
    recorder.end_launch(&launch, outcome.ok().as_ref()).unwrap();
    history.catch_up().unwrap();

    let buffer = history.identify(&buffer).unwrap();
    for byte in 0..48 {
        let bytes = byte..byte + 1;
        let origin = history.origin(Memory { buffer, bytes }, history.now());
        let item = match origin.unwrap().writer {
            Writer::WorkItem(write) => Some(u64::from(write.item)),
            _ => None,
        };
        assert_eq!(item, (byte % 16 < 12).then_some(byte / 16), "byte {byte}");
    }
}
