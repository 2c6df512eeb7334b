//! One call of a built-in, and the means by which the table's bodies emit its code.

use std::cell::RefCell;

use clstep_ir::{
    Access, Builder, Freedom, FreedomId, FuncId, Function, Module, Op, Scalar, Span, Ty, Value,
    Values,
};
use rustc_hash::FxHashMap;

use crate::lane::{Code, Lane, Lanes, values};
use crate::signature::{ArgType, number_size};

/// A call of a built-in whose overload is chosen.
#[derive(Clone, Debug)]
pub struct Call {
    /// These differ from the arguments' types only where a number becomes another, as it would in
    /// an assignment. The caller makes those conversions.
    pub params: Vec<ArgType>,
    /// A pointer has the pointee of the first argument.
    pub result: ArgType,
    pub warnings: Vec<String>,
    pub(crate) name: String,
    pub(crate) is_glsl: bool,
}

/// The math functions that a module already has, by name.
pub(crate) type Defined = FxHashMap<String, FuncId>;

/// One call, as the table's bodies see it.
pub(crate) struct Site<'a> {
    pub code: Code<'a>,
    pub call: &'a Call,
    pub args: &'a [Values],
    pub defined: RefCell<&'a mut Defined>,
    pub module: RefCell<&'a mut Module>,
}

impl<'a> Site<'a> {
    pub fn arg_count(&self) -> usize {
        self.args.len()
    }

    /// An argument that is one value of any kind, such as a pointer.
    pub fn raw(&self, index: usize) -> Value {
        self.args[index][0]
    }

    pub fn lanes(&self, index: usize) -> Lanes<'a> {
        let ArgType::Number { scalar, .. } = self.call.params[index] else {
            unreachable!("argument {index} of {} is a number", self.call.name)
        };
        self.args[index]
            .iter()
            .map(|&value| self.code.lane(scalar, value))
            .collect()
    }

    pub fn scalar(&self, index: usize) -> Lane<'a> {
        self.lanes(index)[0]
    }

    pub fn uint(&self, value: u32) -> Value {
        self.code.constant(Scalar::UInt, value.into()).value
    }

    /// The scalar type and the lanes of the result.
    pub fn result(&self) -> (Scalar, u8) {
        match self.call.result {
            ArgType::Number { scalar, lanes } => (scalar, lanes),
            _ => unreachable!("{} gives a number", self.call.name),
        }
    }

    /// An instruction with no result, for a function that has none.
    pub fn effect(&self, op: Op, args: &[Value]) -> Lanes<'a> {
        self.code.inst(op, args, &[]);
        Vec::new()
    }

    /// The lanes of the leading arguments that are numbers, side by side. A scalar among vectors
    /// stands in every row.
    pub fn rows(&self) -> Vec<Lanes<'a>> {
        let numbers = self
            .call
            .params
            .iter()
            .take_while(|p| matches!(p, ArgType::Number { .. }));
        let columns: Vec<_> = (0..numbers.count())
            .map(|index| self.lanes(index))
            .collect();
        let width = columns.iter().map(Vec::len).max().unwrap_or(0);
        (0..width)
            .map(|i| columns.iter().map(|lanes| lanes[i % lanes.len()]).collect())
            .collect()
    }

    /// Applies a function to each row, with halves as their bits.
    pub fn map_bits<const N: usize>(&self, f: impl Fn([Lane<'a>; N]) -> Lane<'a>) -> Lanes<'a> {
        self.rows()
            .iter()
            .map(|row| f(std::array::from_fn(|i| row[i])))
            .collect()
    }

    /// Applies a function to each row, with halves computed as floats.
    pub fn map<const N: usize>(&self, f: impl Fn([Lane<'a>; N]) -> Lane<'a>) -> Lanes<'a> {
        self.map_bits(|row| f(row.map(Lane::widened)).to(self.result().0))
    }

    pub fn load(&self, pointer: Value, scalar: Scalar, lanes: u8, align: u64) -> Lanes<'a> {
        let access = Access::aligned(align as u32);
        let loaded = self
            .code
            .0
            .borrow_mut()
            .load(pointer, scalar.ty(), lanes.into(), access);
        loaded
            .iter()
            .map(|&value| self.code.lane(scalar, value))
            .collect()
    }

    pub fn store(&self, pointer: Value, lanes: &[Lane], align: u64) {
        self.code
            .0
            .borrow_mut()
            .store(pointer, &values(lanes), Access::aligned(align as u32));
    }

    /// Stores a second result through the last argument.
    pub fn store_result(&self, lanes: &[Lane]) {
        let align = number_size(lanes[0].scalar, lanes.len() as u8);
        self.store(self.raw(self.arg_count() - 1), lanes, align);
    }

    /// Marks the instructions that `emit` adds with a freedom.
    pub fn with_freedom<T>(&self, freedom: Freedom, emit: impl FnOnce() -> T) -> T {
        let id = self.module.borrow_mut().freedoms.push(freedom);
        let outer = self.code.0.borrow_mut().freedom.replace(id);
        let result = emit();
        self.code.0.borrow_mut().freedom = outer;
        result
    }

    /// The freedom that new instructions get.
    pub fn freedom(&self) -> Option<FreedomId> {
        self.code.0.borrow().freedom
    }

    /// Calls the module's function for this name and the first argument's type, which `body`
    /// defines the first time. The result has that type too.
    pub fn call_shared(
        &self,
        name: &str,
        args: &[Lane<'a>],
        body: impl for<'b> FnOnce(&[Lane<'b>]) -> Lane<'b>,
    ) -> Lane<'a> {
        let scalar = args[0].scalar;
        let name = format!("{name}.f{}", scalar.ty().bits());
        let add = |name: &String| {
            let function = define(name, args, body);
            self.module.borrow_mut().functions.push(function)
        };
        let id = *self
            .defined
            .borrow_mut()
            .entry(name)
            .or_insert_with_key(add);
        self.code.compute(scalar, Op::Call(id), &values(args))
    }
}

fn define(
    name: &str,
    args: &[Lane],
    body: impl for<'b> FnOnce(&[Lane<'b>]) -> Lane<'b>,
) -> Function {
    let tys: Vec<Ty> = args.iter().map(|arg| arg.scalar.ty()).collect();
    let mut function = Function::new(name, Span::default(), &tys, &tys[..1]);
    function.is_builtin = true;
    let params = function.params().to_vec();
    let mut builder = Builder::new(function);
    let shared = RefCell::new(&mut builder);
    let params: Lanes = args
        .iter()
        .zip(params)
        .map(|(arg, value)| Code(&shared).lane(arg.scalar, value))
        .collect();
    let result = body(&params).to(args[0].scalar).value;
    builder.ret(&[result]);
    builder.function
}
