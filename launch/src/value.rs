//! An argument as the user wrote it, before its type is known.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow, bail};
use clstep_ir::Scalar;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};

use crate::number::parse_count;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number, or a form such as `zeros:4` or `@x.npy`.
    Word(String),
    List(Vec<Value>),
    Table(Table),
    /// Contents that are already in the kernel's layout.
    Bytes(Vec<u8>),
}

pub(crate) type Table = BTreeMap<String, Value>;

impl Value {
    /// Parses the text after `--arg NAME=`, which is also what a string in a launch file holds.
    pub fn parse(text: &str) -> Result<Value> {
        let text = text.trim();
        let inside_brackets = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let is_toml = |text: &str| text.contains(['{', '[', '"', '\'']);
        match inside_brackets {
            _ if text.starts_with('@') => Ok(Value::Word(text.into())),
            Some(items) if !is_toml(items) => Ok(Value::split(items)),
            _ if is_toml(text) => toml::de::ValueDeserializer::parse(text)
                .and_then(Value::deserialize)
                .map_err(|error| anyhow!("'{text}' is not a valid value: {}", error.message())),
            _ if text.contains(',') && !text.contains(':') => Ok(Value::split(text)),
            _ => Ok(Value::Word(text.into())),
        }
    }

    fn split(items: &str) -> Value {
        let items = items.trim().split_terminator(',');
        Value::List(items.map(|item| Value::Word(item.trim().into())).collect())
    }

    pub(crate) fn word(&self) -> Result<&str> {
        match self {
            Value::Word(word) => Ok(word),
            _ => bail!("expected a single value, not {}", self.describe()),
        }
    }

    /// The bits of the one number that it spells.
    pub fn number(&self, scalar: Scalar) -> Result<u64> {
        crate::number::parse(scalar, self.word()?)
    }

    pub(crate) fn count(&self) -> Result<u64> {
        parse_count(self.word()?)
    }

    /// The items of a list; anything else is a list of itself.
    pub(crate) fn items(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Value::Word(word) => format!("'{word}'"),
            Value::List(items) => format!("a list of {}", items.len()),
            Value::Table(_) => "a table".into(),
            Value::Bytes(bytes) => format!("{} bytes", bytes.len()),
        }
    }
}

/// Refuses a table that has other keys than these.
pub(crate) fn check_keys(table: &Table, known: &[&str]) -> Result<()> {
    match table.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => bail!("unknown key '{key}'; expected {}", known.join(", ")),
        None => Ok(()),
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, a string, a list or a table")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Word(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Word(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Word(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Word(format!("{value:?}")))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Value::parse(text).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        Table::deserialize(de::value::MapAccessDeserializer::new(entries)).map(Value::Table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_many_spellings() {
        let expected = Value::List(vec![Value::Word("1".into()), Value::Word("2.5".into())]);
        for text in [
            "1,2.5",
            "[1,2.5]",
            " [ 1, 2.5, ] ",
            "\"1, 2.5\"",
            "['1', 2.5]",
        ] {
            assert_eq!(Value::parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_path_is_never_split() {
        assert_eq!(
            Value::parse("@a,[b].csv").unwrap(),
            Value::Word("@a,[b].csv".into())
        );
    }
}
