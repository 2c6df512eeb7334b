//! What the preprocessor can complain about.

use crate::limits::*;
use crate::literal::LiteralError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("unknown directive '#{0}'")]
    UnknownDirective(String),
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("extra text at the end of the directive")]
    ExtraTokens,
    #[error("#{0} {1}")]
    FromSource(&'static str, String),
    #[error("this comment never ends")]
    UnterminatedComment,

    #[error("this conditional has no #endif")]
    UnterminatedConditional,
    #[error("#{0} without #if")]
    WithoutIf(String),
    #[error("#{0} after #else")]
    AfterElse(String),
    #[error("'{0}' is not valid here in a condition of the preprocessor")]
    UnexpectedInCondition(String),
    #[error("a condition of the preprocessor cannot hold a floating-point constant")]
    FloatInCondition,
    #[error("division by zero in a condition of the preprocessor")]
    DivisionByZero,
    #[error(transparent)]
    Literal(#[from] LiteralError),

    #[error("cannot find the included file '{0}'; name its folder with -I")]
    NotFound(String),
    #[error("cannot read '{0}': {1}")]
    Unreadable(String, std::io::Error),
    #[error("the device does not have the extension '{0}'")]
    UnknownExtension(String),

    #[error("the macro '{0}' is redefined")]
    Redefined(String),
    #[error("the macro already has a parameter '{0}'")]
    DuplicateParameter(String),
    #[error("'##' cannot start or end a macro")]
    PasteAtEdge,
    #[error("the arguments of the macro '{0}' have no closing ')'")]
    UnterminatedArguments(String),
    #[error("the macro '{name}' takes {expected} argument{}, but is given {given}",
        if *expected == 1 { "" } else { "s" })]
    ArgumentCount {
        name: String,
        expected: usize,
        given: usize,
    },
    #[error("pasting makes '{0}', which is not one token")]
    InvalidPaste(String),

    #[error("the source and its headers exceed the limit of {} MiB", MAX_SOURCE_BYTES >> 20)]
    SourceTooLarge,
    #[error("#include is nested more than {MAX_INCLUDE_DEPTH} deep; does a header include itself?")]
    IncludeTooDeep,
    #[error("the source expands to more than the limit of {MAX_TOKENS} tokens")]
    TooManyTokens,
    #[error("macro expansion takes more than the limit of {MAX_EXPANDED_TOKENS} steps")]
    TooMuchExpansion,
    #[error("{0} are nested more than {MAX_MACRO_NESTING} deep")]
    NestedTooDeep(&'static str),
}
