//! The vector operations that kernels need, and the choice of instruction set at run time.
//!
//! A kernel is written once against [`Simd`]. [`dispatch!`](crate::dispatch) instantiates it inside
//! a function compiled for each [`Level`]. Every level gives the same bits.
//!
//! A kernel, and every function and closure that it calls, must be `#[inline(always)]`. Code that
//! is not inlined is compiled without the level's features: it stays correct, but becomes slow.
//!
//! - `operations`: the trait, with the operations that can be written once for all levels.
//! - `portable`, `avx2`, `avx512`, `neon`: its implementations, with the `macros` that they share.
//! - `level`: detects the CPU's instruction sets, and dispatches to one.
//! - `gather`: loads from many places with one bounds check.
//! - `look_up`: the same for the entries of a dictionary.
//! - `prefetch`: asks for memory ahead of its use.
//! - `stream`: writes long lists past the cache.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod gather;
mod level;
mod look_up;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod macros;
#[cfg(target_arch = "aarch64")]
mod neon;
mod operations;
mod portable;
mod prefetch;
mod stream;

pub use gather::{Gather, Positions, Sealed, load_words};
pub use level::Level;
#[doc(hidden)]
pub use level::kernel;
pub use look_up::{append_looked_up, look_up};
#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
pub use operations::{Lanes, Simd};
pub use portable::Portable;
pub use prefetch::{prefetch, prefetch_all, prefetch_room};
pub use stream::{append_streamed, should_stream};
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};
