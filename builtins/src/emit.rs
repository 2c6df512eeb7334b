//! Turns a resolved call into instructions.

use std::cell::RefCell;

use clstep_ir::{Access, Builder, FuncId, Function, Module, Op, Scalar, Span, Ty, Value, Values};
use rustc_hash::FxHashMap;

use crate::lane::{Code, Lane, values};
use crate::signature::number_size;
use crate::{ArgType, Call, precision, table};

/// Remembers the functions that it has added to a module, so each module needs its own.
#[derive(Debug, Default)]
pub struct Emitter {
    functions: FxHashMap<String, FuncId>,
}

impl Emitter {
    /// Appends the call to the current block, and gives the lanes of its result. `args` holds the
    /// lanes of each argument, in the type of its parameter.
    pub fn emit(
        &mut self,
        call: &Call,
        args: &[Values],
        builder: &mut Builder,
        module: &mut Module,
    ) -> Values {
        let family = table::find(&call.name).expect("a resolved call names a built-in");
        let builder = RefCell::new(builder);
        let library = RefCell::new((self, module));
        values(&(family.body)(&Site {
            code: Code(&builder),
            call,
            args,
            library,
        }))
    }
}

pub(crate) type Lanes<'a> = Vec<Lane<'a>>;

/// One call, as the table's bodies see it.
pub(crate) struct Site<'a> {
    pub code: Code<'a>,
    pub call: &'a Call,
    args: &'a [Values],
    library: RefCell<(&'a mut Emitter, &'a mut Module)>,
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

    /// Calls the module's function for this name and the first argument's type, which `body`
    /// defines the first time. The result has that type too.
    pub fn call_shared(
        &self,
        name: &str,
        args: &[Lane<'a>],
        body: impl for<'b> FnOnce(&[Lane<'b>]) -> Lane<'b>,
    ) -> Lane<'a> {
        let scalar = args[0].scalar;
        let (emitter, module) = &mut *self.library.borrow_mut();
        let entry = emitter
            .functions
            .entry(precision::function_name(name, scalar));
        let id = *entry.or_insert_with_key(|name| module.functions.push(define(name, args, body)));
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
