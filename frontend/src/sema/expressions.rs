//! The walk over expressions, with names, literals and the operators on types.

use clstep_ir::{Cast, Scalar, Ty, Type, TypeId, Value, Values, eval};
use smallvec::smallvec;

use super::places::Place;
use super::scopes::{Meaning, Namespace};
use super::{Lowerer, Reported, Result};
use crate::ast::{self, BinaryOp, DeclId, Designator, ExprId, ExprKind, UnaryOp};
use crate::location::Loc;
use crate::names::Symbol;

/// A value: its lanes, or for a struct or union a pointer to where it lies.
#[derive(Clone, Debug)]
pub(super) struct Rvalue {
    pub ty: TypeId,
    pub lanes: Values,
    /// What is promised of the pointer to a struct or union.
    pub align: u32,
}

impl Rvalue {
    pub fn new(ty: TypeId, lanes: Values) -> Rvalue {
        Rvalue {
            ty,
            lanes,
            align: 1,
        }
    }

    pub fn single(ty: TypeId, lane: Value) -> Rvalue {
        Rvalue::new(ty, smallvec![lane])
    }
}

/// An expression that has not yet been read.
#[derive(Clone, Debug)]
pub(super) enum Operand {
    Place(Place),
    Value(Rvalue),
}

impl Operand {
    pub fn ty(&self) -> TypeId {
        match self {
            Operand::Place(place) => place.ty,
            Operand::Value(value) => value.ty,
        }
    }
}

impl From<Rvalue> for Operand {
    fn from(value: Rvalue) -> Operand {
        Operand::Value(value)
    }
}

impl Lowerer<'_> {
    pub(super) fn loc(&self, expr: ExprId) -> Loc {
        self.ast.exprs[expr].loc
    }

    pub(super) fn without_parentheses(&self, mut expr: ExprId) -> ExprId {
        while let ExprKind::Parenthesized(inner) = self.ast.exprs[expr].kind {
            expr = inner;
        }
        expr
    }

    pub(super) fn value(&mut self, expr: ExprId) -> Result<Rvalue> {
        let expr = self.without_parentheses(expr);
        let operand = self.operand(expr)?;
        self.read(operand, self.loc(expr))
    }

    pub(super) fn operand(&mut self, expr: ExprId) -> Result<Operand> {
        let ast::Expr { ref kind, loc } = self.ast.exprs[expr];
        self.at(loc);
        self.check_code_size(loc)?;
        match *kind {
            ExprKind::Name(symbol) => self.named(symbol, loc),
            ExprKind::String(ref bytes) => self.string(bytes, loc).map(Operand::Place),
            ExprKind::Parenthesized(inner) => self.operand(inner),
            ExprKind::Cast(ty, operand) => self.cast(ty, operand, loc),
            ExprKind::CompoundLiteral(ty, list) => self.compound_literal(ty, list, loc),
            ExprKind::Generic(control, ref choices) => self.generic(control, choices, loc),
            ExprKind::Unary(UnaryOp::Deref, pointer) => {
                let pointer = self.value(pointer)?;
                self.dereference(&pointer, loc).map(Operand::Place)
            }
            ExprKind::Index(base, index) => {
                let base_operand = self.operand(base)?;
                self.subscript(base_operand, base, index, loc)
            }
            ExprKind::Member(base, name) => {
                let base = self.operand(base)?;
                self.member(base, name, loc)
            }
            ExprKind::Arrow(base, name) => {
                let pointer = self.value(base)?;
                let base = self.dereference(&pointer, self.loc(base))?;
                self.member(Operand::Place(base), name, loc)
            }
            _ => self.computed(kind, loc).map(Operand::Value),
        }
    }

    /// The expressions that are never lvalues.
    fn computed(&mut self, kind: &ExprKind, loc: Loc) -> Result<Rvalue> {
        match *kind {
            ExprKind::Integer(bits, scalar) => Ok(self.integer_constant(bits, scalar)),
            ExprKind::Float(value, suffix) => {
                let has_doubles = self.dialect.has_double_literals;
                let plain = if has_doubles {
                    Scalar::Double
                } else {
                    Scalar::Float
                };
                Ok(self.float_constant(value, suffix.unwrap_or(plain)))
            }
            ExprKind::Unary(UnaryOp::AddressOf, operand) => {
                let operand = self.operand(operand)?;
                self.address_of(operand, loc)
            }
            ExprKind::Unary(
                op @ (UnaryOp::Plus | UnaryOp::Minus | UnaryOp::Not | UnaryOp::Complement),
                operand,
            ) => {
                let value = self.value(operand)?;
                self.unary(op, value, loc)
            }
            ExprKind::Unary(op, target) => self.increment(op, target, loc),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.logical(op, left, right, loc)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                self.binary(op, left?, right?, loc)
            }
            ExprKind::Assign(op, target, source) => self.assign(op, target, source, loc),
            ExprKind::Conditional {
                condition,
                then,
                otherwise,
            } => self.conditional(condition, then, otherwise, loc),
            ExprKind::Comma(first, second) => {
                self.operand(first)?;
                self.value(second)
            }
            ExprKind::Call(callee, ref args) => self.call(callee, args, loc),
            ExprKind::SizeOf(operand) => {
                let ty = self.measurable(operand, loc)?;
                self.size_constant(self.size(ty), loc)
            }
            ExprKind::AlignOf(operand) => {
                let ty = self.measurable(operand, loc)?;
                self.size_constant(self.types().align(ty).into(), loc)
            }
            ExprKind::VecStep(operand) => {
                let ty = self.operand_type(operand)?.id;
                let Some(number) = self.number(ty) else {
                    return self.fail(loc, "`vec_step` takes a scalar or a vector");
                };
                Ok(self.integer_constant(number.lanes.next_power_of_two().into(), Scalar::Int))
            }
            ExprKind::OffsetOf(ty, ref path) => self.offset_of(ty, path, loc),
            ExprKind::Statements(block) => self.statement_expression(block, loc),
            _ => self.fail(loc, "clstep does not support blocks"),
        }
    }

    pub(super) fn integer_constant(&mut self, bits: u64, scalar: Scalar) -> Rvalue {
        Rvalue::single(
            self.number_type(scalar),
            self.code.constant(scalar.ty(), bits),
        )
    }

    pub(super) fn float_constant(&mut self, value: f64, scalar: Scalar) -> Rvalue {
        let bits = match scalar {
            Scalar::Half => eval::cast(Cast::FloatToHalf, Ty::F64, Ty::I16, value.to_bits()),
            Scalar::Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Rvalue::single(
            self.number_type(scalar),
            self.code.constant(scalar.ty(), bits),
        )
    }

    fn size_constant(&mut self, size: u64, loc: Loc) -> Result<Rvalue> {
        Ok(Rvalue::single(
            self.predeclared_type("size_t", loc)?,
            self.code.constant(Ty::I64, size),
        ))
    }

    fn measurable(&mut self, operand: ast::Operand, loc: Loc) -> Result<TypeId> {
        let ty = self.operand_type(operand)?.id;
        if !self.is_void(ty) {
            self.require_complete(ty, loc)?;
        }
        Ok(ty)
    }

    fn named(&mut self, symbol: Symbol, loc: Loc) -> Result<Operand> {
        let text = self.text(symbol);
        match self
            .scopes
            .find(Namespace::Ordinary, symbol)
            .map(|binding| &binding.meaning)
        {
            Some(&Meaning::Variable(id, ty)) => Ok(Operand::Place(self.variable_place(id, ty))),
            Some(&Meaning::Enumerator(value, ty)) => {
                let lane = self.code.constant(self.lanes(ty).0, value as u64);
                Ok(Rvalue::single(ty, lane).into())
            }
            Some(Meaning::Faulty) => Err(Reported),
            Some(Meaning::Functions(_)) => self.fail(
                loc,
                format!("`{text}` is a function, and can only be called"),
            ),
            Some(_) => self.fail(loc, format!("`{text}` is a type, not a value")),
            None if matches!(text, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                let function = self.body.as_ref().map_or("", |body| self.text(body.name));
                self.string(function.as_bytes(), loc).map(Operand::Place)
            }
            None if clstep_builtins::is_builtin(text) => self.fail(
                loc,
                format!("`{text}` is a built-in function, and can only be called"),
            ),
            None => self.undeclared(ast::Name { symbol, loc }),
        }
    }

    pub(super) fn undeclared<T>(&mut self, name: ast::Name) -> Result<T> {
        let text = self.text(name.symbol);
        let candidates = self.scopes.names().map(|known| self.text(known));
        let distances = candidates.map(|known| (strsim::osa_distance(text, known), known));
        let hint = match distances
            .min()
            .filter(|&(distance, _)| distance * 3 <= text.len())
        {
            Some((_, similar)) => format!("; did you mean `{similar}`?"),
            None => String::new(),
        };
        self.mark_faulty(name);
        self.fail(name.loc, format!("`{text}` is not declared{hint}"))
    }

    fn cast(&mut self, ty: DeclId, operand: ExprId, loc: Loc) -> Result<Operand> {
        let ty = self.type_name(ty)?.id;
        if self.vector(ty).is_some() && self.starts_with_parenthesis(operand) {
            return self.vector_literal(ty, operand, loc);
        }
        if self.is_void(ty) {
            // `(void)x` only silences compilers, and must not count as a read.
            self.operand(operand)?;
            return Ok(self.void().into());
        }
        let value = self.value(operand)?;
        Ok(self.convert_explicitly(value, ty, loc)?.into())
    }

    pub(super) fn void(&mut self) -> Rvalue {
        Rvalue::new(self.intern(Type::Void), Values::new())
    }

    fn generic(
        &mut self,
        control: ExprId,
        choices: &[(Option<DeclId>, ExprId)],
        loc: Loc,
    ) -> Result<Operand> {
        let ty = self.unevaluated(|this| this.value(control))?.ty;
        let mut chosen = None;
        for &(name, choice) in choices {
            match name.map(|name| self.type_name(name)).transpose()? {
                Some(offered) if self.is_same(offered.id, ty) => chosen = Some(choice),
                Some(_) => {}
                None => chosen = chosen.or(Some(choice)),
            }
        }
        match chosen {
            Some(choice) => self.operand(choice),
            None => self.fail(
                loc,
                format!("`_Generic` has no choice for `{}`", self.name(ty)),
            ),
        }
    }

    fn offset_of(&mut self, ty: DeclId, path: &[Designator], loc: Loc) -> Result<Rvalue> {
        let (mut ty, mut offset) = (self.type_name(ty)?.id, 0_u64);
        for &step in path {
            match (step, self.array(ty)) {
                (Designator::Field(name), _) => {
                    for index in self.find_member(ty, name)? {
                        let field = &self.fields(ty)[index];
                        (ty, offset) = (field.ty, offset.wrapping_add(field.offset));
                    }
                }
                (Designator::Index(index), Some((element, _))) => {
                    let bytes =
                        (self.constant_integer(index)? as u64).wrapping_mul(self.size(element));
                    (ty, offset) = (element, offset.wrapping_add(bytes));
                }
                _ => return self.fail(loc, format!("`{}` has no such element", self.name(ty))),
            }
        }
        self.size_constant(offset, loc)
    }

    pub(super) fn constant_integer(&mut self, expr: ExprId) -> Result<i128> {
        match self.try_constant_integer(expr)? {
            Some(value) => Ok(value),
            None => self.fail(self.loc(expr), "this must be a constant"),
        }
    }

    /// The value of an integer expression, or `None` if it is not a constant.
    pub(super) fn try_constant_integer(&mut self, expr: ExprId) -> Result<Option<i128>> {
        self.unevaluated(|this| {
            let value = this.value(expr)?;
            let Some(scalar) = this.integer(value.ty) else {
                let found = this.with_article(value.ty);
                return this.fail(
                    this.loc(expr),
                    format!("this must be an integer, not {found}"),
                );
            };
            let bits = this
                .code
                .bits(value.lanes[0])
                .filter(|_| !this.code.has_effects());
            Ok(bits.map(|bits| match scalar.is_signed() {
                true => eval::signed(scalar.ty(), bits).into(),
                false => bits.into(),
            }))
        })
    }
}
