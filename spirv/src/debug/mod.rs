//! Moves the places of a translated module from its disassembly to its source.

use crate::translate::Translator;

pub(crate) fn apply(_: &mut Translator) {}
