//! Who a caller is and what they may do: roles and scopes, API tokens, OpenID Connect, and the tokens of CI jobs.

mod actor;
mod bodies;
mod grant;
mod settings;

pub use actor::{Actor, ActorKind};
pub use bodies::{Access, CreatedToken, NewSignInLink, NewToken, SignInLink, TokenInfo, Whoami};
pub use grant::{Grant, Role};
pub use settings::{CiKind, CiRule, CiSettings, IssuerUrl, OidcSettings, PeopleRule};
