//! Pure operations on one value. They give what [`clstep_ir::eval`] gives.

use std::mem::offset_of;

use clstep_ir::{Binary, Cast, Compare, Inst, Native, Op, Query, Ty, Unary, eval};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_module::Module as _;

use super::{Emitter, FIXED, scalar_type};
use crate::{Batch, Context};

/// Cranelift has no half arithmetic.
fn half_conversion(cast: Cast, from: Ty) -> Option<&'static Native> {
    extern "C" fn from_half(bits: u64, _: u64, _: u64) -> u64 {
        eval::cast(Cast::HalfToFloat, Ty::I16, Ty::F32, bits)
    }
    extern "C" fn from_float(bits: u64, _: u64, _: u64) -> u64 {
        eval::cast(Cast::FloatToHalf, Ty::F32, Ty::I16, bits)
    }
    extern "C" fn from_double(bits: u64, _: u64, _: u64) -> u64 {
        eval::cast(Cast::FloatToHalf, Ty::F64, Ty::I16, bits)
    }
    match (cast, from) {
        (Cast::HalfToFloat, _) => Some(&const { Native::new("half_to_float", from_half) }),
        (Cast::FloatToHalf, Ty::F32) => Some(&const { Native::new("float_to_half", from_float) }),
        (Cast::FloatToHalf, _) => Some(&const { Native::new("double_to_half", from_double) }),
        _ => None,
    }
}

impl Emitter<'_, '_> {
    pub(super) fn scalar_op(&mut self, inst: &Inst, args: &[clif::Value]) -> clif::Value {
        let ty = self.function.values[inst.results[0]];
        match inst.op {
            Op::Const(bits) => self.scalar_constant(ty, bits),
            Op::Unary(Unary::Not) if ty == Ty::Bool => self.b.ins().bxor_imm_u(args[0], 1),
            Op::Unary(op) => self.unary(op, args[0]),
            Op::Binary(op @ (Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)) => {
                self.divide(op, ty, args[0], args[1], self.constant(inst.args[1]))
            }
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::Compare(op) => self.compare(op, args[0], args[1]),
            Op::Cast(op) => self.cast(op, self.function.values[inst.args[0]], ty, args[0]),
            Op::Select => self.b.ins().select(args[0], args[1], args[2]),
            Op::Fma => self.b.ins().fma(args[0], args[1], args[2]),
            Op::Native(native) => self.call_native(native, args, ty),
            Op::WorkItem(query) => self.query(query, args[0], self.constant(inst.args[0])),
            Op::Machine(op) => self.pointer_op(inst, op, args),
            _ => unreachable!("the passes leave no {:?}", inst.op),
        }
    }

    pub(super) fn scalar_constant(&mut self, ty: Ty, bits: u64) -> clif::Value {
        match ty {
            Ty::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
            Ty::F64 => self.b.ins().f64const(Ieee64::with_bits(bits)),
            _ => self
                .b
                .ins()
                .iconst(scalar_type(ty), (bits & ty.mask()) as i64),
        }
    }

    /// On a scalar, or on a vector where Cranelift has the operation for one.
    pub(super) fn unary(&mut self, op: Unary, a: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Unary::Not => ins.bnot(a),
            Unary::Clz => ins.clz(a),
            Unary::Ctz => ins.ctz(a),
            Unary::Popcount => ins.popcnt(a),
            Unary::FNeg => ins.fneg(a),
            Unary::FAbs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
            Unary::Rint => ins.nearest(a),
        }
    }

    /// Likewise. A division must be known not to trap.
    pub(super) fn binary(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Binary::Add | Binary::SAdd => ins.iadd(a, b),
            Binary::Sub | Binary::SSub => ins.isub(a, b),
            Binary::Mul | Binary::SMul | Binary::SMul24 | Binary::UMul24 => ins.imul(a, b),
            Binary::SDiv => ins.sdiv(a, b),
            Binary::UDiv => ins.udiv(a, b),
            Binary::SRem => ins.srem(a, b),
            Binary::URem => ins.urem(a, b),
            Binary::SMulHigh => ins.smulhi(a, b),
            Binary::UMulHigh => ins.umulhi(a, b),
            Binary::SMin => ins.smin(a, b),
            Binary::UMin => ins.umin(a, b),
            Binary::SMax => ins.smax(a, b),
            Binary::UMax => ins.umax(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::SShr => ins.sshr(a, b),
            Binary::UShr => ins.ushr(a, b),
            Binary::RotateLeft => ins.rotl(a, b),
            Binary::FAdd => ins.fadd(a, b),
            Binary::FSub => ins.fsub(a, b),
            Binary::FMul => ins.fmul(a, b),
            Binary::FDiv => ins.fdiv(a, b),
        }
    }

    /// Cranelift traps on a divisor of 0, and on the least integer over -1.
    fn divide(
        &mut self,
        op: Binary,
        ty: Ty,
        a: clif::Value,
        b: clif::Value,
        known: Option<u64>,
    ) -> clif::Value {
        if known.is_some_and(|divisor| divisor != 0 && divisor != ty.mask()) {
            return self.binary(op, a, b);
        }
        let [zero, one] = [0, 1].map(|bits| self.scalar_constant(ty, bits));
        if matches!(op, Binary::UDiv | Binary::URem) {
            let divisor = self.b.ins().umax(b, one);
            let result = self.binary(op, a, divisor);
            return self.b.ins().select(b, result, zero);
        }
        let next = self.b.ins().iadd(b, one);
        let is_special = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, next, one);
        let divisor = self.b.ins().select(is_special, one, b);
        let result = self.binary(op, a, divisor);
        if op == Binary::SRem {
            return result;
        }
        let product = self.b.ins().imul(a, b);
        self.b.ins().select(is_special, product, result)
    }

    pub(super) fn compare(&mut self, op: Compare, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Compare::Eq => ins.icmp(IntCC::Equal, a, b),
            Compare::Ne => ins.icmp(IntCC::NotEqual, a, b),
            Compare::SLt => ins.icmp(IntCC::SignedLessThan, a, b),
            Compare::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Compare::ULt => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Compare::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Compare::FEq => ins.fcmp(FloatCC::Equal, a, b),
            Compare::FNe => ins.fcmp(FloatCC::NotEqual, a, b),
            Compare::FLt => ins.fcmp(FloatCC::LessThan, a, b),
            Compare::FLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
        }
    }

    fn cast(&mut self, op: Cast, from: Ty, to: Ty, a: clif::Value) -> clif::Value {
        let target = scalar_type(to);
        let at_least_32 = |ty: Ty| if ty.size() < 4 { I32 } else { scalar_type(ty) };
        match op {
            Cast::SignExtend if from == Ty::Bool => self.b.ins().bmask(target, a),
            Cast::ZeroExtend | Cast::Truncate => self.resize(a, target, false),
            Cast::SignExtend => self.resize(a, target, true),
            Cast::Bits => self.reinterpret(a, target),
            Cast::SignedToFloat => {
                let a = self.resize(a, at_least_32(from), true);
                self.b.ins().fcvt_from_sint(target, a)
            }
            Cast::UnsignedToFloat if from != Ty::I64 => {
                let a = self.resize(a, I64, false);
                self.b.ins().fcvt_from_sint(target, a)
            }
            Cast::UnsignedToFloat => self.b.ins().fcvt_from_uint(target, a),
            Cast::FloatToSigned
            | Cast::FloatToSignedSat
            | Cast::FloatToUnsigned
            | Cast::FloatToUnsignedSat => {
                let is_signed = matches!(op, Cast::FloatToSigned | Cast::FloatToSignedSat);
                let mut whole = match is_signed || to.size() < 4 {
                    true => self.b.ins().fcvt_to_sint_sat(at_least_32(to), a),
                    false => self.b.ins().fcvt_to_uint_sat(target, a),
                };
                if to.size() < 4 {
                    let most = to.mask() >> u32::from(is_signed);
                    let [least, most] = [if is_signed { !most } else { 0 }, most]
                        .map(|end| self.scalar_constant(Ty::I32, end));
                    whole = self.b.ins().smax(whole, least);
                    whole = self.b.ins().smin(whole, most);
                }
                self.resize(whole, target, false)
            }
            Cast::FloatToFloat if to == Ty::F64 => self.b.ins().fpromote(target, a),
            Cast::FloatToFloat => self.b.ins().fdemote(target, a),
            Cast::HalfToFloat | Cast::FloatToHalf
                if self.shared.unit.wide.is_some() && from != Ty::F64 =>
            {
                self.convert_one_half(op, a)
            }
            Cast::HalfToFloat | Cast::FloatToHalf => {
                let native = half_conversion(op, from).expect("it converts a half");
                self.call_native(native, &[a], to)
            }
        }
    }

    pub(super) fn type_of(&self, value: clif::Value) -> clif::Type {
        self.b.func.dfg.value_type(value)
    }

    pub(super) fn resize(
        &mut self,
        a: clif::Value,
        to: clif::Type,
        is_signed: bool,
    ) -> clif::Value {
        match self.type_of(a).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.b.ins().ireduce(to, a),
            std::cmp::Ordering::Less if is_signed => self.b.ins().sextend(to, a),
            std::cmp::Ordering::Less => self.b.ins().uextend(to, a),
        }
    }

    pub(super) fn reinterpret(&mut self, a: clif::Value, to: clif::Type) -> clif::Value {
        let little_endian = MemFlagsData::new().with_endianness(clif::Endianness::Little);
        if self.type_of(a) == to {
            a
        } else {
            self.b.ins().bitcast(to, little_endian, a)
        }
    }

    /// A scalar's bits, zero-extended.
    pub(super) fn widen_bits(&mut self, a: clif::Value, to: clif::Type) -> clif::Value {
        let bits = self.reinterpret(a, self.type_of(a).as_int());
        self.resize(bits, to, false)
    }

    fn call_native(&mut self, native: &Native, args: &[clif::Value], ty: Ty) -> clif::Value {
        let mut signature = Signature::new(self.shared.module.isa().default_call_conv());
        signature.params = vec![AbiParam::new(I64); 3];
        signature.returns = vec![AbiParam::new(I64)];
        let signature = self.b.import_signature(signature);
        let args = [0, 1, 2].map(|index| match args.get(index) {
            Some(&arg) => self.widen_bits(arg, I64),
            None => self.b.ins().iconst(I64, 0),
        });
        let address = self.b.ins().iconst(I64, native.call as usize as i64);
        let call = self.b.ins().call_indirect(signature, address, &args);
        let bits = self.resize(
            self.b.inst_results(call)[0],
            scalar_type(ty).as_int(),
            false,
        );
        self.reinterpret(bits, scalar_type(ty))
    }

    /// The answer for the batch's first lane.
    pub(super) fn query(
        &mut self,
        query: Query,
        dimension: clif::Value,
        known: Option<u64>,
    ) -> clif::Value {
        let element = |this: &mut Self, table: clif::Value, offset: usize, ty: clif::Type| {
            let (table, offset) = match known {
                Some(dimension) => (
                    table,
                    offset + dimension.min(3) as usize * ty.bytes() as usize,
                ),
                None => {
                    let last = this.b.ins().iconst(I32, 3);
                    let dimension = this.b.ins().umin(dimension, last);
                    let dimension = this.b.ins().uextend(I64, dimension);
                    let bytes = this.b.ins().imul_imm_u(dimension, i64::from(ty.bytes()));
                    (this.b.ins().iadd(table, bytes), offset)
                }
            };
            let loaded = this.b.ins().load(ty, FIXED, table, offset as i32);
            this.resize(loaded, I64, false)
        };
        let row = offset_of!(Context, queries) + query as usize * size_of::<[u64; 4]>();
        match query {
            Query::LocalLinearId => self.linear_id(),
            Query::LocalId => element(self, self.batch, offset_of!(Batch, local_id), I32),
            Query::GlobalId => {
                let (first, local) = (
                    element(self, self.context, row, I64),
                    self.query(Query::LocalId, dimension, known),
                );
                self.b.ins().iadd(first, local)
            }
            _ => element(self, self.context, row, I64),
        }
    }

    pub(super) fn linear_id(&mut self) -> clif::Value {
        let id = self
            .b
            .ins()
            .load(I32, FIXED, self.batch, offset_of!(Batch, linear_id) as i32);
        let id = self.b.ins().uextend(I64, id);
        self.lane.map_or(id, |lane| self.b.ins().iadd(id, lane))
    }
}
