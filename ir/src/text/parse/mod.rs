//! Reads the text form, by recursive descent.

mod code;
mod entities;
mod ops;
mod tokens;
mod types;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::tokens::{Token, TokenKind};
use crate::types::{Record, RecordId};
use crate::{
    FileId, FreedomId, FuncId, Inlined, Module, Native, PrintId, ScopeId, Span, TypeId, VarId,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct ParseError {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, ParseError>;

/// Reads a module, which is not yet verified. Its code may call the `natives`, by name.
///
/// What is given no place lies at its own line of `text`, which becomes the module's file `name`.
pub fn parse(name: &str, text: &str, natives: &[&'static Native]) -> Result<Module> {
    let mut parser = Parser {
        name,
        text,
        natives,
        tokens: tokens::tokens(text),
        next: 0,
        labels: FxHashMap::default(),
        own_file: None,
        module: Module::default(),
    };
    parser.declare_ahead()?;
    parser.skip_blank_lines();
    while !parser.is_at(TokenKind::End) {
        parser.entity()?;
        parser.end_of_line()?;
    }
    Ok(parser.module)
}

struct Parser<'a> {
    name: &'a str,
    text: &'a str,
    natives: &'a [&'static Native],
    tokens: Vec<Token<'a>>,
    /// An index into `tokens`.
    next: usize,
    labels: FxHashMap<&'a str, Entity>,
    /// `text` as a file of the module, once a place lies in it.
    own_file: Option<FileId>,
    module: Module,
}

/// What a label stands for.
#[derive(Clone, Copy)]
enum Entity {
    File(FileId),
    Type(TypeId),
    Record(RecordId),
    Scope(ScopeId),
    Inlined(Inlined),
    Variable(VarId),
    Print(PrintId),
    Freedom(FreedomId),
    Function(FuncId),
}

/// Defines methods that each take the label of one sort of entity.
macro_rules! label_readers {
    ($($method:ident: $case:ident($id:ty) = $what:literal,)*) => {
        $(fn $method(&mut self) -> Result<$id> {
            let entity = self.labels.get(self.peek(0).text).copied();
            self.take_as(TokenKind::Word, $what, |_| match entity? {
                Entity::$case(id) => Some(id),
                _ => None,
            })
        })*
    };
}

impl<'a> Parser<'a> {
    label_readers! {
        file_id: File(FileId) = "the label of an earlier file",
        record_id: Record(RecordId) = "the label of a struct or a union",
        scope_id: Scope(ScopeId) = "the label of an earlier scope",
        inlined_id: Inlined(Inlined) = "the label of an earlier inlined call",
        variable_id: Variable(VarId) = "the label of a variable",
        print_id: Print(PrintId) = "the label of an earlier format or probe",
        freedom_id: Freedom(FreedomId) = "the label of an earlier freedom",
        function_id: Function(FuncId) = "the label of a function",
    }

    /// Numbers the records, variables and functions, which may be used before they are defined.
    fn declare_ahead(&mut self) -> Result<()> {
        let (mut variables, mut functions) = (0, 0);
        let number = |count: &mut usize| std::mem::replace(count, *count + 1);
        for at in 1..self.tokens.len() {
            let starts_line = at == 1 || self.tokens[at - 2].kind == TokenKind::LineEnd;
            if !starts_line || self.tokens[at].kind != TokenKind::Word {
                continue;
            }
            let records = &mut self.module.types.records;
            let entity = match self.tokens[at - 1].text {
                "struct" | "union" => Entity::Record(records.push(Record::default())),
                "var" => Entity::Variable(VarId::new(number(&mut variables))),
                "fn" => Entity::Function(FuncId::new(number(&mut functions))),
                _ => continue,
            };
            self.define(at, entity)?;
        }
        Ok(())
    }

    /// Takes the label of a new entity, and gives its token's index.
    fn label(&mut self) -> Result<usize> {
        self.take(TokenKind::Word, "a label")?;
        Ok(self.next - 1)
    }

    fn define(&mut self, label: usize, entity: Entity) -> Result<()> {
        match self.labels.insert(self.tokens[label].text, entity) {
            Some(_) => self.defined_twice(label),
            None => Ok(()),
        }
    }

    fn defined_twice<T>(&self, label: usize) -> Result<T> {
        let text = self.tokens[label].text;
        self.fail_at(label, format!("`{text}` is defined twice"))
    }

    /// `@file line:column [line:column]`, or else the text from the token `first` to here.
    fn place(&mut self, first: usize) -> Result<Span> {
        if !self.accept("@") {
            let add = || self.module.sources.add(self.name, self.text);
            return Ok(Span {
                file: *self.own_file.get_or_insert_with(add),
                start: self.tokens[first].range.start as u32,
                end: self.tokens[self.next - 1].range.end as u32,
            });
        }
        let file = self.file_id()?;
        let start = self.position(file)?;
        if self.is_at(TokenKind::Number) {
            return Ok(start.to(self.position(file)?));
        }
        Ok(start)
    }

    fn position(&mut self, file: FileId) -> Result<Span> {
        let (at, line) = (self.next, self.number()?);
        let column = self.after(":", Self::number)?;
        match self.module.sources.span_at(file, line, column) {
            Some(span) => Ok(span),
            None => self.fail_at(at, format!("the file has no line {line}")),
        }
    }

    fn fail_at<T>(&self, token: usize, message: impl Into<String>) -> Result<T> {
        let start = self.tokens[token].range.start;
        let before = &self.text[..self.text.floor_char_boundary(start)];
        let in_line = before.rsplit('\n').next().unwrap_or_default();
        Err(ParseError {
            file: self.name.into(),
            line: before.matches('\n').count() + 1,
            column: in_line.chars().count() + 1,
            message: message.into(),
        })
    }
}
