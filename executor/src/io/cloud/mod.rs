//! Object storage and web servers, through the `object_store` crate.
//!
//! - `task`: runs requests on threads of their own, while the caller waits in a way that can be
//!   interrupted.
//! - `location`: the client for a URL.
//! - `transport`: sends its requests, and limits the time for which each may be idle.
//! - `list`: the objects that a URL stands for.
//! - `object`: one version of an object, and the requests for its bytes.
//! - `read_ahead`: fetches bytes before they are read.
//! - `source`: an object as a [`ByteSource`](super::bytes::ByteSource).
//! - `upload`: writes, moves and removes objects.
//! - `error`: what can go wrong, in words that hold no secret.

mod error;
mod list;
mod location;
mod object;
mod read_ahead;
mod source;
mod task;
mod transport;
mod upload;

pub use list::Lister;
pub use location::Location;
