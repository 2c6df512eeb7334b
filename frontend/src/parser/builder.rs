//! What the grammar's actions do: make nodes, declare names and note errors.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;

use clstep_ir::Scalar;
use lalrpop_util::ParseError;

use super::classifier::Classifier;
use super::error::{self, Problem};
use super::terminal::Terminal;
use crate::ast::*;
use crate::diagnostics::Diagnostics;
use crate::lexer::{Token, TokenKind};
use crate::limits::{MAX_BRACKET_DEPTH, MAX_SPECIFIERS, MAX_STRING_BYTES, MAX_TREE_DEPTH};
use crate::literal::{self, Number};
use crate::location::Loc;
use crate::names::Names;

type Declared = (Vec<Specifier>, Vec<Declarator>);

/// The parser's state. The grammar's actions and its token stream both borrow it, so it uses cells.
/// `start` and `end` are always the indices of a node's first token and of the one after its last.
pub struct Builder<'a> {
    tokens: &'a [Token],
    packings: &'a [(usize, Option<u32>)],
    names: &'a Names,
    classifier: RefCell<Classifier<'a>>,
    ast: RefCell<&'a mut Ast>,
    diagnostics: RefCell<&'a mut Diagnostics>,
    /// The start and height of each tree that has no parent yet.
    roots: RefCell<Vec<(usize, u32)>>,
    /// The end of the latest node.
    progress: Cell<usize>,
    string_bytes: Cell<usize>,
    /// The token of the latest syntax error.
    last_error: Cell<Option<usize>>,
    /// The limit that ended the input early.
    exceeded: RefCell<Option<(Loc, Problem)>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        tokens: &'a [Token],
        packings: &'a [(usize, Option<u32>)],
        names: &'a Names,
        classifier: Classifier<'a>,
        ast: &'a mut Ast,
        diagnostics: &'a mut Diagnostics,
    ) -> Builder<'a> {
        Builder {
            tokens,
            packings,
            names,
            classifier: classifier.into(),
            ast: ast.into(),
            diagnostics: diagnostics.into(),
            roots: RefCell::default(),
            progress: Cell::new(0),
            string_bytes: Cell::new(0),
            last_error: Cell::new(None),
            exceeded: RefCell::default(),
        }
    }

    pub fn next_terminal(&self) -> Option<(usize, Terminal, usize)> {
        if self.exceeded.borrow().is_some() || self.diagnostics.borrow().is_full() {
            return None;
        }
        let mut classifier = self.classifier.borrow_mut();
        let problem = match classifier.next() {
            // This many tokens without a node are a long chain of prefix operators, or are being
            // skipped after an error. Either takes quadratic time, so it counts as too deep.
            Ok(_) if classifier.position() > self.progress.get() + MAX_TREE_DEPTH as usize => {
                Problem::TreeTooDeep
            }
            Ok(next) => return next.map(|(index, terminal)| (index, terminal, index + 1)),
            Err(problem) => problem,
        };
        self.exceed(self.tokens[classifier.position() - 1].loc, problem);
        None
    }

    fn exceed(&self, loc: Loc, problem: Problem) {
        self.exceeded.borrow_mut().get_or_insert((loc, problem));
    }

    /// Reports the limit that ended the input, if one did.
    pub fn finish(self) {
        if let Some((loc, problem)) = self
            .exceeded
            .take()
            .filter(|_| self.last_error.get().is_none())
        {
            self.error(loc, problem);
        }
    }

    fn error(&self, loc: Loc, problem: impl Into<Problem>) {
        self.diagnostics.borrow_mut().error(loc, problem.into());
    }

    pub fn syntax_error(&self, error: ParseError<usize, Terminal, Infallible>) {
        let (index, expected) = match error {
            ParseError::UnrecognizedToken { token, expected } => (token.0, expected),
            ParseError::UnrecognizedEof { .. } if self.exceeded.borrow().is_some() => return,
            ParseError::UnrecognizedEof { expected, .. } => (self.tokens.len(), expected),
            ParseError::ExtraToken { token } => (token.0, Vec::new()),
            ParseError::InvalidToken { location } => (location, Vec::new()),
        };
        let mut classifier = self.classifier.borrow_mut();
        let previous = self.last_error.replace(Some(index));
        if !previous.is_some_and(|previous| {
            error::follows_from(self.tokens, &mut classifier, previous, index)
        }) {
            let (loc, problem) =
                error::explain(self.tokens, self.names, &mut classifier, index, &expected);
            self.error(loc, problem);
        }
    }

    fn loc(&self, start: usize, end: usize) -> Loc {
        self.progress.set(end.max(self.progress.get()));
        self.tokens[start].loc.to(self.tokens[end - 1].loc)
    }

    /// The place of a new node. It also tracks the tree's height, taking the nodes within its
    /// tokens for its children.
    fn node(&self, start: usize, end: usize) -> Loc {
        let mut roots = self.roots.borrow_mut();
        let mut height = 1;
        while let Some((_, child)) = roots.pop_if(|&mut (child_start, _)| child_start >= start) {
            height = height.max(child + 1);
        }
        roots.push((start, height));
        let loc = self.loc(start, end);
        if height > MAX_TREE_DEPTH {
            self.exceed(loc, Problem::TreeTooDeep);
        }
        loc
    }

    pub fn name(&self, index: usize) -> Name {
        Name {
            symbol: self.tokens[index].spelling,
            loc: self.loc(index, index + 1),
        }
    }

    pub fn expr(&self, start: usize, kind: ExprKind, end: usize) -> ExprId {
        let loc = self.node(start, end);
        self.ast.borrow_mut().exprs.push(Expr { kind, loc })
    }

    pub fn constant(&self, index: usize) -> ExprId {
        let token = &self.tokens[index];
        let spelling = &self.names[token.spelling];
        let number = match token.kind {
            TokenKind::Number => literal::number(spelling),
            TokenKind::Character => {
                literal::character(spelling).map(|value| Number::Integer(value as u64, Scalar::Int))
            }
            _ => Ok(Number::Integer((spelling == "true").into(), Scalar::Bool)),
        };
        let kind = match number {
            Ok(Number::Integer(value, scalar)) => ExprKind::Integer(value, scalar),
            Ok(Number::Float(value, scalar)) => ExprKind::Float(value, scalar),
            Err(error) => {
                self.error(token.loc, error);
                ExprKind::Integer(0, Scalar::Int)
            }
        };
        self.expr(index, kind, index + 1)
    }

    pub fn string(&self, start: usize, end: usize) -> ExprId {
        let mut bytes = Vec::new();
        for token in self.tokens[start..end]
            .iter()
            .filter(|token| token.kind == TokenKind::String)
        {
            match literal::string(&self.names[token.spelling]) {
                Ok(more) => bytes.extend(more),
                Err(error) => self.error(token.loc, error),
            }
        }
        self.string_bytes.update(|before| before + bytes.len());
        if self.string_bytes.get() > MAX_STRING_BYTES {
            self.exceed(self.loc(start, end), Problem::StringsTooLong);
        }
        self.expr(start, ExprKind::String(bytes), end)
    }

    pub fn stmt(&self, start: usize, kind: StmtKind, end: usize) -> StmtId {
        let mut loc = self.node(start, end);
        if let StmtKind::Block(_) = kind {
            // A debugger's stop at the closing brace has the block's own scope.
            loc.macro_generation = self.tokens[end - 1].loc.macro_generation;
        }
        self.ast.borrow_mut().stmts.push(Stmt { kind, loc })
    }

    pub fn list(&self, start: usize, items: Vec<InitItem>, end: usize) -> ListId {
        let loc = self.node(start, end);
        self.ast.borrow_mut().lists.push(InitList { items, loc })
    }

    pub fn specifier(&self, start: usize, kind: SpecifierKind, end: usize) -> Specifier {
        Specifier {
            kind,
            loc: self.loc(start, end),
        }
    }

    /// Refuses the specifiers before a statement that are no attributes.
    pub fn expect_attributes(&self, specifiers: &[Specifier]) {
        let mut others = specifiers
            .iter()
            .filter(|it| !matches!(it.kind, SpecifierKind::Attributes(_)));
        if let Some(other) = others.next() {
            self.error(other.loc, Problem::NoType);
        }
    }

    pub fn assume_int(&self, mut specifiers: Vec<Specifier>) -> Vec<Specifier> {
        let loc = specifiers[0].loc;
        self.diagnostics
            .borrow_mut()
            .warning(loc, Problem::ImplicitInt);
        specifiers.push(Specifier {
            kind: SpecifierKind::Primitive(Primitive::Int),
            loc,
        });
        specifiers
    }

    pub fn declarator(&self, start: usize, name: Option<Name>) -> Declarator {
        Declarator {
            name,
            loc: self.loc(start, start + 1),
            ..Declarator::default()
        }
    }

    pub fn derive(
        &self,
        start: usize,
        mut inner: Declarator,
        outer: Derived,
        end: usize,
    ) -> Declarator {
        inner.loc = self.loc(start, end);
        inner.derived.push(outer);
        if inner.derived.len() > MAX_BRACKET_DEPTH {
            self.exceed(inner.loc, Problem::DeclaratorTooDeep);
        }
        inner
    }

    pub fn point(
        &self,
        start: usize,
        mut inner: Declarator,
        (pointer, attributes): (Derived, Vec<Attribute>),
        end: usize,
    ) -> Declarator {
        inner.attributes.extend(attributes);
        self.derive(start, inner, pointer, end)
    }

    /// Adds a declarator to a declaration, and brings its name into scope.
    pub fn declare(
        &self,
        (specifiers, mut declarators): Declared,
        declarator: Declarator,
    ) -> Declared {
        let is_typedef =
            |it: &Specifier| matches!(it.kind, SpecifierKind::Storage(Storage::Typedef));
        if let Some(excess) = specifiers.get(MAX_SPECIFIERS) {
            self.exceed(excess.loc, Problem::TooManySpecifiers);
        }
        if let Some(name) = declarator.name {
            self.classifier
                .borrow_mut()
                .declare(name.symbol, specifiers.iter().any(is_typedef));
        }
        declarators.push(declarator);
        (specifiers, declarators)
    }

    pub fn declare_value(&self, name: Name) {
        self.classifier.borrow_mut().declare(name.symbol, false);
    }

    /// Gives the last declarator its initialiser.
    pub fn initialize(&self, mut declared: Declared, value: Initializer, end: usize) -> Declared {
        let declarator = declared
            .1
            .last_mut()
            .expect("the grammar puts a declarator first");
        declarator.initializer = Some(value);
        declarator.loc = declarator.loc.to(self.tokens[end - 1].loc);
        declared
    }

    pub fn declaration(
        &self,
        start: usize,
        specifiers: Vec<Specifier>,
        declarators: Vec<Declarator>,
        end: usize,
    ) -> DeclId {
        let loc = self.node(start, end);
        self.ast.borrow_mut().decls.push(Declaration {
            specifiers,
            declarators,
            loc,
        })
    }

    /// The body's `{` has been read ahead, so the parameters are declared in its scope.
    pub fn function_head(
        &self,
        start: usize,
        (specifiers, declarators): Declared,
        end: usize,
    ) -> DeclId {
        match declarators[0].derived.first() {
            Some(Derived::Function { params, .. }) => {
                let ast = self.ast.borrow();
                let names = params
                    .iter()
                    .filter_map(|&param| ast.decls[param].declarators[0].name);
                names.for_each(|name| self.declare_value(name));
            }
            _ => self.error(declarators[0].loc, Problem::BodyWithoutParameters),
        }
        self.declaration(start, specifiers, declarators, end)
    }

    pub fn item(&self, item: Item) {
        self.ast.borrow_mut().items.push(item);
    }

    /// What `#pragma pack` has set at a token.
    pub fn packing(&self, token: usize) -> Option<u32> {
        let before = self.packings.partition_point(|&(at, _)| at <= token);
        self.packings[..before].last()?.1
    }

    pub fn enter_loop(&self) -> usize {
        self.classifier.borrow_mut().enter_loop()
    }

    pub fn leave_loop(&self, mark: usize) {
        self.classifier.borrow_mut().leave_loop(mark);
    }
}
