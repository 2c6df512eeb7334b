//! The grammar's terminals, and which token is which.

use clstep_ir::Space;
use clstep_ir::types::Permission;

use crate::ast::{BinaryOp, Primitive, Qualifier, Storage};
use crate::lexer::TokenKind;
use crate::options::Standard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminal {
    StartOfUnit,
    StartOfExpression,
    TypeName,
    /// A number, a character, `true` or `false`.
    Constant,
    Storage(Storage),
    Qualifier(Qualifier),
    Primitive(Primitive),
    /// `union` if true, else `struct`.
    Record(bool),
    Keyword(Keyword),
    CompoundAssignment(BinaryOp),
    Equality(BinaryOp),
    Relation(BinaryOp),
    Shift(BinaryOp),
    Division(BinaryOp),
    /// The `{` of a struct, a union or an enum, which opens no scope.
    MembersBrace,
    /// A keyword that changes nothing, and is not given to the grammar.
    Ignored,
    Other(TokenKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    AlignAs,
    AlignOf,
    Asm,
    Atomic,
    Attribute,
    Break,
    Case,
    Continue,
    Default,
    Do,
    Else,
    Enum,
    For,
    Generic,
    Goto,
    If,
    Inline,
    Kernel,
    OffsetOf,
    Return,
    SizeOf,
    StaticAssert,
    Switch,
    TypeOf,
    VecStep,
    While,
}

impl Terminal {
    pub const NAME: Terminal = Terminal::Other(TokenKind::Identifier);

    /// The terminal of a token that is no identifier.
    pub fn of_kind(kind: TokenKind) -> Terminal {
        match kind {
            TokenKind::Number | TokenKind::Character => Terminal::Constant,
            TokenKind::Equal => Terminal::Equality(BinaryOp::Eq),
            TokenKind::NotEqual => Terminal::Equality(BinaryOp::Ne),
            TokenKind::Less => Terminal::Relation(BinaryOp::Lt),
            TokenKind::Greater => Terminal::Relation(BinaryOp::Gt),
            TokenKind::LessEqual => Terminal::Relation(BinaryOp::Le),
            TokenKind::GreaterEqual => Terminal::Relation(BinaryOp::Ge),
            TokenKind::ShiftLeft => Terminal::Shift(BinaryOp::Shl),
            TokenKind::ShiftRight => Terminal::Shift(BinaryOp::Shr),
            TokenKind::Slash => Terminal::Division(BinaryOp::Div),
            TokenKind::Percent => Terminal::Division(BinaryOp::Rem),
            TokenKind::StarAssign => Terminal::CompoundAssignment(BinaryOp::Mul),
            TokenKind::SlashAssign => Terminal::CompoundAssignment(BinaryOp::Div),
            TokenKind::PercentAssign => Terminal::CompoundAssignment(BinaryOp::Rem),
            TokenKind::PlusAssign => Terminal::CompoundAssignment(BinaryOp::Add),
            TokenKind::MinusAssign => Terminal::CompoundAssignment(BinaryOp::Sub),
            TokenKind::ShiftLeftAssign => Terminal::CompoundAssignment(BinaryOp::Shl),
            TokenKind::ShiftRightAssign => Terminal::CompoundAssignment(BinaryOp::Shr),
            TokenKind::AmpersandAssign => Terminal::CompoundAssignment(BinaryOp::BitAnd),
            TokenKind::CaretAssign => Terminal::CompoundAssignment(BinaryOp::BitXor),
            TokenKind::BarAssign => Terminal::CompoundAssignment(BinaryOp::BitOr),
            _ => Terminal::Other(kind),
        }
    }

    /// The terminal of an identifier that is reserved.
    pub fn of_keyword(word: &str, standard: Standard) -> Option<Terminal> {
        let space = |space| Terminal::Qualifier(Qualifier::Space(space));
        let access = |permission| Terminal::Qualifier(Qualifier::Access(permission));
        Some(match word {
            "true" | "false" => Terminal::Constant,
            "struct" => Terminal::Record(false),
            "union" => Terminal::Record(true),
            "__extension__" | "_Noreturn" => Terminal::Ignored,

            "typedef" => Terminal::Storage(Storage::Typedef),
            "extern" => Terminal::Storage(Storage::Extern),
            "static" => Terminal::Storage(Storage::Static),
            "auto" => Terminal::Storage(Storage::Auto),
            "register" => Terminal::Storage(Storage::Register),

            "const" | "__const" | "__const__" => Terminal::Qualifier(Qualifier::Const),
            "volatile" | "__volatile" | "__volatile__" => Terminal::Qualifier(Qualifier::Volatile),
            "restrict" | "__restrict" | "__restrict__" => Terminal::Qualifier(Qualifier::Restrict),
            "pipe" if standard >= Standard::Cl2_0 => Terminal::Qualifier(Qualifier::Pipe),
            "private" | "__private" => space(Space::Private),
            "local" | "__local" => space(Space::Local),
            "global" | "__global" => space(Space::Global),
            "constant" | "__constant" => space(Space::Constant),
            "generic" if standard >= Standard::Cl2_0 => space(Space::Generic),
            "__generic" => space(Space::Generic),
            "read_only" | "__read_only" => access(Permission::ReadOnly),
            "write_only" | "__write_only" => access(Permission::WriteOnly),
            "read_write" | "__read_write" => access(Permission::ReadWrite),
            _ => {
                return primitive(word)
                    .map(Terminal::Primitive)
                    .or(keyword(word).map(Terminal::Keyword));
            }
        })
    }
}

fn primitive(word: &str) -> Option<Primitive> {
    Some(match word {
        "void" => Primitive::Void,
        "bool" | "_Bool" => Primitive::Bool,
        "char" => Primitive::Char,
        "short" => Primitive::Short,
        "int" => Primitive::Int,
        "long" => Primitive::Long,
        "half" => Primitive::Half,
        "float" => Primitive::Float,
        "double" => Primitive::Double,
        "signed" | "__signed" | "__signed__" => Primitive::Signed,
        "unsigned" => Primitive::Unsigned,
        _ => return None,
    })
}

fn keyword(word: &str) -> Option<Keyword> {
    Some(match word {
        "_Alignas" => Keyword::AlignAs,
        "_Alignof" | "__alignof" | "__alignof__" => Keyword::AlignOf,
        "asm" | "__asm" | "__asm__" => Keyword::Asm,
        "_Atomic" => Keyword::Atomic,
        "__attribute" | "__attribute__" => Keyword::Attribute,
        "break" => Keyword::Break,
        "case" => Keyword::Case,
        "continue" => Keyword::Continue,
        "default" => Keyword::Default,
        "do" => Keyword::Do,
        "else" => Keyword::Else,
        "enum" => Keyword::Enum,
        "for" => Keyword::For,
        "_Generic" => Keyword::Generic,
        "goto" => Keyword::Goto,
        "if" => Keyword::If,
        "inline" | "__inline" | "__inline__" => Keyword::Inline,
        "kernel" | "__kernel" => Keyword::Kernel,
        "__builtin_offsetof" => Keyword::OffsetOf,
        "return" => Keyword::Return,
        "sizeof" => Keyword::SizeOf,
        "_Static_assert" => Keyword::StaticAssert,
        "switch" => Keyword::Switch,
        "typeof" | "__typeof" | "__typeof__" => Keyword::TypeOf,
        "vec_step" => Keyword::VecStep,
        "while" => Keyword::While,
        _ => return None,
    })
}
