//! Turns on a switch of the dialect without overriding the user.
//!
//! The sniffer never writes `Some(false)`. A switch for which it finds no reason stays `None`, so
//! that a later step can still set it, and so that it is not shown as detected.

/// Turns `switch` on if `is_needed`, unless it has been set already.
pub fn enable_if(switch: &mut Option<bool>, is_needed: bool) {
    if is_needed && switch.is_none() {
        *switch = Some(true);
    }
}
