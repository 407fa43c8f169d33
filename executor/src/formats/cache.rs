//! What a format has parsed in one run of a scan, and need not parse again in the next.

/// It is shared by a scan and those that are made from it. **A format must check that what it finds
/// here is still true of the file.**
#[derive(Default)]
pub struct FormatCache {
    #[cfg(feature = "parquet")]
    pub(super) footer: super::parquet::FooterCache,
    pub(super) sheets: super::workbook::SheetCache,
}
