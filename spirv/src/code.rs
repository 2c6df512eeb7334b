//! A module as a host hands it over.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::names::{Op, OpenclStd100Op};
use crate::{Binary, Set, Specialization, shader};

/// A module, with what its host has set before translation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    #[serde(serialize_with = "write_words", deserialize_with = "read_words")]
    pub words: Arc<[u32]>,
    pub constants: Specialization,
    pub shader: shader::Options,
}

impl Code {
    pub fn new(words: impl Into<Arc<[u32]>>) -> Code {
        Code {
            words: words.into(),
            ..Code::default()
        }
    }

    /// The module with an undefined result in place of each call of `printf`.
    pub fn without_prints(&self) -> Code {
        let Ok(binary) = Binary::from_words(self.words.to_vec()) else {
            return self.clone();
        };
        let mut words = binary.header().to_vec();
        for inst in binary.instructions() {
            let call = binary.extended(inst).map(|it| (it.set, it.number));
            match call == Some((Set::OpenCl, OpenclStd100Op::printf as u32)) {
                true => words.extend([3 << 16 | Op::Undef as u32, inst.result_type, inst.result]),
                false => words.extend(binary.words_of(inst.index)),
            }
        }
        Code {
            words: words.into(),
            ..self.clone()
        }
    }

    /// The module as a file holds it.
    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|it| it.to_le_bytes()).collect()
    }
}

fn write_words<S: Serializer>(words: &[u32], out: S) -> Result<S::Ok, S::Error> {
    words.serialize(out)
}

fn read_words<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<[u32]>, D::Error> {
    Vec::deserialize(from).map(Arc::from)
}
