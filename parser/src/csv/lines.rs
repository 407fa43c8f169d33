//! Finds and counts line ends, without regard to quotes.
//!
//! Comments, skipped lines and the line numbers in messages go by lines and not by records. LF and
//! CRLF always end a line. A CR alone ends one only if the dialect has `cr_line_ends`.

/// Returns the length of the first line without its line end, and its length with it. Returns
/// `None` if `data` holds no line end.
pub fn line_length(data: &[u8], cr_line_ends: bool) -> Option<(usize, usize)> {
    let other_line_end = if cr_line_ends { b'\r' } else { b'\n' };
    let at = memchr::memchr2(b'\n', other_line_end, data)?;
    if data[at..].starts_with(b"\r\n") {
        return Some((at, at + 2));
    }
    let follows_cr = data[..at].ends_with(b"\r");
    Some((at - usize::from(follows_cr), at + 1))
}

/// Counts the line ends in `data`. A CRLF counts as one.
pub fn count_lines(data: &[u8], cr_line_ends: bool) -> u64 {
    let bare_crs = if cr_line_ends {
        memchr::memchr_iter(b'\r', data)
            .filter(|&at| data.get(at + 1) != Some(&b'\n'))
            .count()
    } else {
        0
    };
    (memchr::memchr_iter(b'\n', data).count() + bare_crs) as u64
}
