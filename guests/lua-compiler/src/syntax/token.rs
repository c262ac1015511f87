//! The tokens.

use super::Symbol;
use crate::Number;

macro_rules! tokens {
    (keywords { $($keyword:ident $word:literal)* } operators { $($operator:ident $sign:literal)* }) => {
        #[derive(Clone, Copy, PartialEq, Debug)]
        pub enum Token {
            Name(Symbol),
            String(Symbol),
            Number(Number),
            /// Any byte that starts no other token.
            Byte(u8),
            EndOfText,
            $($keyword,)*
            $($operator,)*
        }

        impl Token {
            pub fn keyword(word: &[u8]) -> Option<Token> {
                match word {
                    $($word => Some(Token::$keyword),)*
                    _ => None,
                }
            }

            /// The operator of several bytes with which a text starts, and its length.
            pub fn operator(text: &[u8]) -> Option<(Token, usize)> {
                $(if text.starts_with($sign) { return Some((Token::$operator, $sign.len())); })*
                None
            }

            /// How messages name tokens of this kind.
            pub fn description(self) -> String {
                let spelling: &[u8] = match self {
                    Token::Name(_) => return "<name>".into(),
                    Token::String(_) => return "<string>".into(),
                    Token::Number(_) => return "<number>".into(),
                    Token::EndOfText => return "<eof>".into(),
                    Token::Byte(byte @ b' '..=b'~') => &[byte],
                    Token::Byte(byte) => return format!("'<\\{byte}>'"),
                    $(Token::$keyword => $word,)*
                    $(Token::$operator => $sign,)*
                };
                format!("'{}'", String::from_utf8_lossy(spelling))
            }
        }
    };
}

tokens! {
    keywords {
        And b"and"  Break b"break"  Do b"do"  Else b"else"  Elseif b"elseif"  End b"end"  False b"false"  For b"for"
        Function b"function"  Goto b"goto"  If b"if"  In b"in"  Local b"local"  Nil b"nil"  Not b"not"  Or b"or"
        Repeat b"repeat"  Return b"return"  Then b"then"  True b"true"  Until b"until"  While b"while"
    }
    operators {
        Ellipsis b"..."  Concat b".."  Equal b"=="  Unequal b"~="  AtMost b"<="  AtLeast b">="
        ShiftLeft b"<<"  ShiftRight b">>"  FloorDivide b"//"  DoubleColon b"::"
    }
}
