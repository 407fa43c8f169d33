//! Fetches bytes before they are read, so that the time a request takes is hidden.
//!
//! The ranges that will be read, its *extents*, are laid end to end. A window moves along them with
//! the reader, and so reaches into the next small objects too. One request fetches one *span*:
//!
//! ```text
//! extents |  a.csv                     | b.csv | c.csv          |
//! spans            |-----|-----|-----|-|-------|-----|
//!                  └ lag ┘↑ read       └─── ahead ───┘
//! ```
//!
//! Workers read slightly out of order, which the lag allows for. **Any read is right, wherever it
//! lies**; the window only decides how long it waits.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use tamis_core::{Result, budget::Buffer, sync::lock};

use super::{object::Object, task::SharedTask};
use crate::{
    io::{bytes::SMALL_FILE_BYTES, error::InputError},
    runtime::context::Context,
};

/// A request for fewer bytes takes no less time.
const MIN_SPAN_BYTES: u64 = 64 << 10;

/// A longer span is better fetched over several connections.
const MAX_SPAN_BYTES: u64 = 8 << 20;

/// A moving window has about this many spans of full size.
const SPANS_PER_WINDOW: u64 = 12;

/// A small window has fewer spans, down to this many, before they are cut below a good size.
const MIN_SPANS_PER_WINDOW: u64 = 3;
const GOOD_SPAN_BYTES: u64 = 1 << 20;

/// The most spans that lie ahead, however small they are.
const MAX_SPANS_AHEAD: usize = 32;

/// The lag is one part in this many of a moving window.
const LAG_DIVISOR: u64 = 6;

/// A reader that may stop soon gets this many bytes ahead for each that it has read.
const GROWTH_FACTOR: u64 = 32;

/// Nothing is fetched ahead unless one part in this many of the budget would stay free.
const RESERVE_DIVISOR: usize = 4;

/// The sizes of a window.
#[derive(Clone, Copy)]
struct Window {
    span: u64,
    ahead: u64,
    lag: u64,
}

impl Window {
    /// One that holds about `bytes` as it moves.
    fn moving(bytes: u64) -> Self {
        let least = (bytes / MIN_SPANS_PER_WINDOW).clamp(1, GOOD_SPAN_BYTES);
        let span = (bytes / SPANS_PER_WINDOW).clamp(least, MAX_SPAN_BYTES);
        let lag = bytes / LAG_DIVISOR;
        Self {
            span,
            ahead: bytes.saturating_sub(lag + span),
            lag,
        }
    }

    /// One that holds all of `bytes` at once.
    fn fixed(bytes: u64) -> Self {
        Self {
            span: MAX_SPAN_BYTES,
            ahead: bytes,
            lag: bytes,
        }
    }
}

struct Extent {
    object: Arc<Object>,
    /// Its start in the object.
    offset: u64,
    /// Where it lies among all the extents.
    place: Range<u64>,
}

struct Span {
    place: Range<u64>,
    bytes: SharedTask<Buffer<u8>>,
}

#[derive(Default)]
struct State {
    extents: Vec<Extent>,
    /// By their starts. They do not overlap, and each lies in one extent.
    spans: BTreeMap<u64, Arc<Span>>,
    /// The bytes that have been read since an extent was last passed over.
    bytes_read: u64,
    last_extent: usize,
    /// Nothing after this place is fetched ahead.
    stop: Option<u64>,
}

/// The bytes of some objects, of which a window is in memory or on its way.
pub struct ReadAhead {
    context: Arc<Context>,
    window: Window,
    state: Mutex<State>,
}

impl ReadAhead {
    /// For a reader that may stop at any time. It has no extents yet.
    pub fn new(max_bytes: u64, context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            window: Window::moving(max_bytes),
            state: Mutex::default(),
        }
    }

    /// For a range that is sure to be read, as extent 0. The requests begin at once.
    pub fn of_range(
        object: &Arc<Object>,
        range: Range<u64>,
        max_bytes: u64,
        context: &Arc<Context>,
    ) -> Self {
        let mut own = Self::new(max_bytes, context);
        let len = range.end - range.start;
        if len <= max_bytes {
            own.window = Window::fixed(len);
        }
        own.add(object, range, None);
        let mut state = lock(&own.state);
        state.bytes_read = len;
        own.fetch_ahead(&mut state, 0);
        drop(state);
        own
    }

    /// The run that reads.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The fewest bytes that a request asks for.
    pub fn min_span_bytes(&self) -> u64 {
        MIN_SPAN_BYTES.min(self.window.span)
    }

    /// Adds an extent, whose `start` may have been fetched already, and gives its number.
    pub fn add(&self, object: &Arc<Object>, range: Range<u64>, start: Option<Buffer<u8>>) -> usize {
        let mut state = lock(&self.state);
        let place = state.extents.last().map_or(0, |last| last.place.end);
        state.extents.push(Extent {
            object: object.clone(),
            offset: range.start,
            place: place..place.saturating_add(range.end - range.start),
        });
        if let Some(start) = start.filter(|start| !start.is_empty()) {
            let span = Span {
                place: place..place.saturating_add(start.len() as u64),
                bytes: SharedTask::finished(start),
            };
            state.spans.insert(place, Arc::new(span));
        }
        state.extents.len() - 1
    }

    /// Says that the reader will stop at this offset of an extent's object.
    pub fn stop_at(&self, extent: usize, offset: u64) {
        let mut state = lock(&self.state);
        let extent = &state.extents[extent];
        let len = offset.saturating_sub(extent.offset);
        state.stop = Some(extent.place.start.saturating_add(len));
    }

    /// Fills `out` from an offset in the object of an extent.
    pub fn read_at(&self, extent: usize, mut out: &mut [u8], mut offset: u64) -> Result<()> {
        while !out.is_empty() {
            let (span, skipped) = self.span_at(extent, offset, out.len() as u64)?;
            let bytes = &span.bytes.wait(&self.context)?[skipped..];
            let len = bytes.len().min(out.len());
            out[..len].copy_from_slice(&bytes[..len]);
            out = &mut out[len..];
            offset += len as u64;
        }
        Ok(())
    }

    /// Moves the window to a read. Gives the span in which that starts, and the bytes of the span
    /// before it.
    fn span_at(&self, number: usize, offset: u64, len: u64) -> Result<(Arc<Span>, usize)> {
        let state = &mut *lock(&self.state);
        let extent = &state.extents[number];
        let place = offset
            .checked_sub(extent.offset)
            .and_then(|skipped| extent.place.start.checked_add(skipped))
            .filter(|place| extent.place.contains(place))
            .ok_or(InputError::Changed)?;
        if number > state.last_extent + 1 {
            state.bytes_read = 0;
        }
        state.last_extent = number;
        let span = match state.span_at(place) {
            Some(span) => span.clone(),
            None => {
                let wanted = len.max(self.span_bytes(state));
                // After a look at the end of a file, the reader comes back to where it was.
                if state.extents[number].place.end - place > wanted {
                    self.drop_distant_spans(state, place);
                }
                self.fetch(state, place, wanted.min(self.window.span))?
            }
        };
        let served = len.min(span.place.end - place);
        state.bytes_read = state.bytes_read.saturating_add(served);
        self.fetch_ahead(state, place);
        let skipped = (place - span.place.start) as usize;
        Ok((span, skipped))
    }

    fn ahead_bytes(&self, state: &State) -> u64 {
        let earned = state.bytes_read.saturating_mul(GROWTH_FACTOR);
        earned.min(self.window.ahead)
    }

    fn span_bytes(&self, state: &State) -> u64 {
        self.ahead_bytes(state)
            .clamp(self.min_span_bytes(), self.window.span)
    }

    /// Fills the gaps in the window that starts at `start`, as far as the budget allows.
    fn fetch_ahead(&self, state: &mut State, start: u64) {
        let budget = &self.context.budget;
        let last_end = state.extents.last().map_or(0, |last| last.place.end);
        let end = start.saturating_add(self.ahead_bytes(state));
        let end = end.min(last_end).min(state.stop.unwrap_or(u64::MAX));
        let mut place = start;
        for _ in 0..MAX_SPANS_AHEAD {
            if place >= end {
                return;
            }
            if let Some(span) = state.span_at(place) {
                place = span.place.end;
                continue;
            }
            self.drop_distant_spans(state, start);
            let len = self.span_bytes(state);
            let needed = len.min(last_end - place) as usize;
            if budget.available().saturating_sub(needed) < budget.limit() / RESERVE_DIVISOR {
                return;
            }
            match self.fetch(state, place, len) {
                Ok(span) => place = span.place.end,
                // The read that needs these bytes will meet the error again.
                Err(_) => return,
            }
        }
    }

    fn drop_distant_spans(&self, state: &mut State, place: u64) {
        let start = place.saturating_sub(self.window.lag);
        let end = place.saturating_add(self.window.ahead + self.window.lag);
        state
            .spans
            .retain(|_, span| span.place.end > start && span.place.start <= end);
    }

    /// Begins a span that holds `place`, which lies in a gap. It has about `len` bytes, or all of a
    /// small extent.
    fn fetch(&self, state: &mut State, place: u64, len: u64) -> Result<Arc<Span>> {
        let number = state
            .extents
            .partition_point(|extent| extent.place.end <= place);
        let extent = &state.extents[number];
        let mut gap = extent.place.clone();
        if let Some((_, before)) = state.spans.range(..place).next_back() {
            gap.start = gap.start.max(before.place.end);
        }
        if let Some((&after, _)) = state.spans.range(place..).next() {
            gap.end = gap.end.min(after);
        }
        if extent.place.end - extent.place.start > SMALL_FILE_BYTES.min(self.window.span) {
            gap = place..gap.end.min(place.saturating_add(len));
        }
        let start = extent.offset + (gap.start - extent.place.start);
        let len = gap.end - gap.start;
        let buffer = Buffer::with_capacity(&self.context.budget, len as usize)?;
        let request = extent.object.clone().fetch(start..start + len, buffer);
        let span = Arc::new(Span {
            place: gap,
            bytes: SharedTask::start(request)?,
        });
        state.spans.insert(span.place.start, span.clone());
        Ok(span)
    }
}

impl State {
    fn span_at(&self, place: u64) -> Option<&Arc<Span>> {
        let (_, span) = self.spans.range(..=place).next_back()?;
        span.place.contains(&place).then_some(span)
    }
}
