//! What the levels that use intrinsics have in common.

/// Defines methods whose body is made of intrinsics that take no pointer.
macro_rules! intrinsics {
    ($(
        fn $name:ident($self:ident $(, $argument:ident: $type:ty)*) -> $output:ty { $($body:tt)* }
    )*) => {$(
        #[inline(always)]
        fn $name($self $(, $argument: $type)*) -> $output {
            // SAFETY: `self` exists only if `detect` found the instructions, and no intrinsic here
            // takes a pointer.
            unsafe { $($body)* }
        }
    )*};
}

/// Repeats a statement for each listed value, where a loop might stay rolled.
macro_rules! unrolled {
    (for $name:ident in [$($value:literal)*] $body:block) => {
        $({ let $name: usize = $value; $body })*
    };
}
pub(super) use intrinsics;
pub(super) use unrolled;
