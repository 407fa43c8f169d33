//! Detects the instruction sets of the CPU, and runs a kernel with one of them.
//!
//! A [`Level`] holds a token that only `detect` can make, which is why
//! [`dispatch!`](crate::dispatch) is safe to use. The features that the macro enables for a level
//! must be among those that the level's `detect` checks.

use std::sync::OnceLock;

#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
use super::operations::Simd;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What every CPU of the build's target has.
    Portable,
    /// AVX2, with FMA and BMI.
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    /// All of that, and AVX-512 F, BW, DQ and VL.
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    /// The vectors of 64-bit Arm.
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

impl Level {
    /// Every level that this CPU has, the best last.
    pub fn available() -> Vec<Self> {
        let levels = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            Neon::detect().map(Self::Neon),
        ];
        levels.into_iter().flatten().collect()
    }

    /// The level that the environment variable `TAMIS_SIMD` names, if this CPU has it, and
    /// otherwise the best one. The choice is made once.
    pub fn best() -> Self {
        static BEST: OnceLock<Level> = OnceLock::new();
        *BEST.get_or_init(Self::choose)
    }

    fn choose() -> Self {
        let levels = Self::available();
        let wanted = std::env::var("TAMIS_SIMD").unwrap_or_default();
        let named = levels
            .iter()
            .find(|level| level.name().eq_ignore_ascii_case(&wanted));
        *named.or(levels.last()).unwrap_or(&Self::Portable)
    }

    /// Whether [`Simd::compress`] is one instruction.
    pub fn compresses_quickly(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => true,
            _ => false,
        }
    }

    /// Whether [`Simd::deposit`] takes a few cycles, and not a few for each bit.
    pub fn deposits_quickly(self) -> bool {
        match self {
            Self::Portable => false,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => false,
            // AMD runs the instruction in microcode before Zen 3. Only AMD has SSE4a, and it has
            // VAES since Zen 3.
            #[cfg(target_arch = "x86_64")]
            _ => !is_x86_feature_detected!("sse4a") || is_x86_feature_detected!("vaes"),
        }
    }

    /// The name by which `TAMIS_SIMD` selects it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }
}

/// Evaluates an expression with `$simd` bound to the instruction set of a [`Level`].
///
/// ```
/// use tamis_core::{dispatch, simd::{Level, Simd}};
///
/// let text = [b','; 64];
/// let commas = dispatch!(Level::best(), |simd| simd.block_eq(simd.block(&text), b','));
/// assert_eq!(commas, u64::MAX);
/// ```
///
/// The function that is compiled for each level is declared where the macro is used, so a profile
/// shows it under the caller's name: `structure::classify::avx2`.
#[macro_export]
macro_rules! dispatch {
    // Internal: calls the body from a function `$name` that is compiled with `$features`.
    (@ $name:ident, $features:literal, $token:expr, $simd:pat_param, $body:expr) => {{
        #[target_feature(enable = $features)]
        #[inline(never)]
        fn $name<S, T>(simd: S, body: impl FnOnce(S) -> T) -> T {
            body(simd)
        }
        let body = $crate::simd::kernel($token, #[inline(always)] |$simd| $body);
        #[allow(unsafe_code)]
        // SAFETY: a value of the token's type exists only if its `detect` found each of these
        // features.
        unsafe { $name($token, body) }
    }};
    ($level:expr, |$simd:pat_param| $body:expr) => {
        match $level {
            $crate::simd::Level::Portable => {
                #[inline(never)]
                fn portable<T>(body: impl FnOnce($crate::simd::Portable) -> T) -> T {
                    body($crate::simd::Portable)
                }
                portable(#[inline(always)] |$simd| $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => $crate::dispatch!(
                @ avx2,
                "avx2,fma,bmi1,bmi2,lzcnt,popcnt",
                token,
                $simd,
                $body
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => $crate::dispatch!(
                @ avx512,
                "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl",
                token,
                $simd,
                $body
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon(token) => {
                $crate::dispatch!(@ neon, "neon", token, $simd, $body)
            }
        }
    };
}

/// Gives a closure the type of its argument, so that [`dispatch!`](crate::dispatch) can make it
/// outside `unsafe`.
#[doc(hidden)]
#[inline(always)]
pub fn kernel<S: Simd, T, F: FnOnce(S) -> T>(_: S, body: F) -> F {
    body
}
