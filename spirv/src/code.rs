//! A module as a host hands it over.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Specialization, shader};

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
