//! The syntax tree, close to C's grammar. The parser checks nothing that needs a type.
//!
//! Every recursion passes through an arena, so dropping a tree uses no stack, however deep it is.

use cranelift_entity::{PrimaryMap, entity_impl};

use clstep_ir::types::Permission;
use clstep_ir::{Scalar, Space};

use crate::location::Loc;
use crate::names::Symbol;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ExprId(u32);
entity_impl!(ExprId, "expr");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StmtId(u32);
entity_impl!(StmtId, "stmt");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeclId(u32);
entity_impl!(DeclId, "decl");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ListId(u32);
entity_impl!(ListId, "list");

#[derive(Clone, Debug, Default)]
pub struct Ast {
    pub exprs: PrimaryMap<ExprId, Expr>,
    pub stmts: PrimaryMap<StmtId, Stmt>,
    pub decls: PrimaryMap<DeclId, Declaration>,
    pub lists: PrimaryMap<ListId, InitList>,
    /// The translation unit, in order.
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub symbol: Symbol,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum Item {
    Declaration(DeclId),
    /// `head` has one declarator, and `body` is a `Block`.
    Function {
        head: DeclId,
        body: StmtId,
    },
}

/// Specifiers with their declarators. It also stands for a member, for a parameter and for a type
/// name; the last two have exactly one declarator, which may be empty.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub specifiers: Vec<Specifier>,
    pub declarators: Vec<Declarator>,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub struct Specifier {
    pub kind: SpecifierKind,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum SpecifierKind {
    Storage(Storage),
    Qualifier(Qualifier),
    Primitive(Primitive),
    /// A typedef's name. OpenCL's own types, such as `uint` and `float4`, are predeclared typedefs.
    Named(Symbol),
    Record(Box<RecordSpecifier>),
    Enum(Box<EnumSpecifier>),
    TypeOf(Operand),
    /// `_Atomic(T)`
    Atomic(DeclId),
    /// `_Alignas(…)`
    AlignAs(Operand),
    Inline,
    Kernel,
    Attributes(Vec<Attribute>),
    /// The whole of a `_Static_assert`, as a declaration's only specifier.
    StaticAssert {
        condition: ExprId,
        message: Option<ExprId>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Typedef,
    Extern,
    Static,
    Auto,
    Register,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Const,
    Volatile,
    Restrict,
    Space(Space),
    Access(Permission),
    Pipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Void,
    Bool,
    Char,
    Short,
    Int,
    Long,
    Half,
    Float,
    Double,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug)]
pub struct RecordSpecifier {
    pub is_union: bool,
    pub tag: Option<Name>,
    /// `None` without braces.
    pub members: Option<Vec<DeclId>>,
    /// Those after the keyword. Those after the `}` are the next specifiers.
    pub attributes: Vec<Attribute>,
    /// The greatest alignment of a member, by `#pragma pack`.
    pub packing: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct EnumSpecifier {
    pub tag: Option<Name>,
    /// `None` without braces.
    pub enumerators: Option<Vec<(Name, Option<ExprId>)>>,
    pub attributes: Vec<Attribute>,
}

/// One entry of `__attribute__((…))`. The name may be a keyword, such as `const`.
#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub args: Vec<Operand>,
}

/// What `sizeof` and its kin apply to.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Expr(ExprId),
    Type(DeclId),
}

#[derive(Clone, Debug, Default)]
pub struct Declarator {
    pub name: Option<Name>,
    /// From the name outwards: `*a[3]` gives an array, then a pointer.
    pub derived: Vec<Derived>,
    /// From anywhere in or after the declarator.
    pub attributes: Vec<Attribute>,
    pub initializer: Option<Initializer>,
    pub bit_width: Option<ExprId>,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum Derived {
    /// With the qualifiers after the `*`.
    Pointer(Vec<Qualifier>),
    /// The `^` of a block.
    BlockPointer,
    Array(Option<ExprId>),
    /// `(void)` has one parameter here.
    Function {
        params: Vec<DeclId>,
        is_variadic: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Initializer {
    Expr(ExprId),
    List(ListId),
}

#[derive(Clone, Debug)]
pub struct InitList {
    pub items: Vec<InitItem>,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub struct InitItem {
    pub designators: Vec<Designator>,
    pub value: Initializer,
}

#[derive(Clone, Copy, Debug)]
pub enum Designator {
    Field(Name),
    Index(ExprId),
    /// `[first ... last]`
    Range(ExprId, ExprId),
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub loc: Loc,
}

/// Attributes on statements are only hints, and the parser drops them.
#[derive(Clone, Debug)]
pub enum StmtKind {
    Empty,
    Expr(ExprId),
    Declaration(DeclId),
    Block(Vec<StmtId>),
    If {
        condition: ExprId,
        then: StmtId,
        otherwise: Option<StmtId>,
    },
    Switch {
        value: ExprId,
        body: StmtId,
    },
    While {
        condition: ExprId,
        body: StmtId,
    },
    DoWhile {
        body: StmtId,
        condition: ExprId,
    },
    /// `init` is `Empty`, `Expr` or `Declaration`.
    For {
        init: StmtId,
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: StmtId,
    },
    Labelled {
        label: Label,
        body: StmtId,
    },
    Goto(Name),
    Continue,
    Break,
    Return(Option<ExprId>),
    /// Inline assembly, with the expressions of its operands.
    Asm(Vec<ExprId>),
}

#[derive(Clone, Copy, Debug)]
pub enum Label {
    Named(Name),
    Case(ExprId),
    /// `case first ... last:`
    CaseRange(ExprId, ExprId),
    Default,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `__func__` among them.
    Name(Symbol),
    /// An integer, a character, `true` or `false`, in the type that C gives it. A negative
    /// character is sign-extended.
    Integer(u64, Scalar),
    /// Already rounded to its type. `None` stands for no suffix, and keeps a double's precision.
    Float(f64, Option<Scalar>),
    /// Adjacent literals, joined, with no final NUL.
    String(Vec<u8>),
    Unary(UnaryOp, ExprId),
    Binary(BinaryOp, ExprId, ExprId),
    /// `=`, or with an operator `+=` and its kin.
    Assign(Option<BinaryOp>, ExprId, ExprId),
    /// `then` is `None` in `a ?: b`.
    Conditional {
        condition: ExprId,
        then: Option<ExprId>,
        otherwise: ExprId,
    },
    Comma(ExprId, ExprId),
    /// After a cast to a vector type it makes a literal of the operands of its commas, so that
    /// `(int2)(a, b).yx` arrives as the cast of a member.
    Parenthesized(ExprId),
    Cast(DeclId, ExprId),
    /// `(T){…}`
    CompoundLiteral(DeclId, ListId),
    Call(ExprId, Vec<ExprId>),
    Index(ExprId, ExprId),
    /// A field or a swizzle.
    Member(ExprId, Name),
    Arrow(ExprId, Name),
    SizeOf(Operand),
    AlignOf(Operand),
    VecStep(Operand),
    /// `__builtin_offsetof(T, a.b[1])`
    OffsetOf(DeclId, Vec<Designator>),
    /// `_Generic`; `None` is `default`.
    Generic(ExprId, Vec<(Option<DeclId>, ExprId)>),
    /// `({…})`, with its `Block`.
    Statements(StmtId),
    /// `^{…}`, which is only ever refused.
    BlockLiteral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
    AddressOf,
    Deref,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}
