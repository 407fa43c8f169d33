//! The table of dialect settings. To add a setting, add a row here and use it in `rules`.
//!
//! The struct [`Dialect`](super::Dialect), its JSON, the public builder, the flags of the command
//! line and the keywords of Python are all made from this table.
//!
//! **Do not rename or reorder the rows.** Their names and their order are those of the keys in a
//! stored recipe, whose digest must stay the same.

/// The kinds of value that a setting can have.
pub mod kind {
    /// On or off.
    pub type Switch = bool;
    /// One character.
    pub type Character = char;
    /// A number of lines.
    pub type Count = u64;
    /// Any text.
    pub type Text = String;
    /// A list of texts.
    pub type Words = Vec<String>;
    /// Date formats, for all columns or for single ones.
    pub type Formats = crate::dialect::DateFormats;
}

/// Calls the macro `$consumer` once, with a row for each setting of a dialect.
///
/// A row has the form `$(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;`.
///
/// - `$doc` documents the field and the builder method.
/// - `$name` is the field, the JSON key, the builder method and the Python keyword.
/// - `$kind` is one of the types in [`kind`](crate::dialect::kind).
/// - `$flag` is a [`Flag`](crate::dialect::Flag). A consumer that uses it must import that type.
#[macro_export]
macro_rules! dialect_settings {
    ($consumer:ident) => {
        $consumer! {
            /// The text encoding, by a label such as `windows-1252` or `utf-16le`.
            encoding: Text = Flag::new("encoding")
                .value_name("NAME")
                .common()
                .help("The text encoding, such as windows-1252 or utf-16le");

            /// The ASCII character that separates fields.
            delimiter: Character = Flag::new("delimiter")
                .short('d')
                .value_name("C")
                .common()
                .help("What separates fields: one character, `tab` or `whitespace`");

            /// The character that encloses a field.
            quote: Character = Flag::new("quote")
                .value_name("C")
                .help("What encloses a field");

            /// Whether quotes are ordinary text.
            no_quotes: Switch = Flag::new("no-quotes")
                .help("Quotes are only text");

            /// The character that makes the next one ordinary text inside quotes, and a delimiter
            /// outside them.
            escape: Character = Flag::new("escape")
                .value_name("C")
                .help("What makes the next character plain inside quotes, or a delimiter outside");

            /// Whether a quote inside an unquoted field is text.
            stray_quotes: Switch = Flag::new("stray-quotes")
                .help("A quote inside an unquoted field is text");

            /// Whether a CR alone ends a line.
            cr_line_ends: Switch = Flag::new("cr-line-ends")
                .help("A CR alone ends a line");

            /// The text with which a comment line starts.
            comment: Text = Flag::new("comment")
                .value_name("PREFIX")
                .help("What starts a line that is a comment");

            /// The number of lines above the header.
            skip_lines: Count = Flag::new("skip-lines")
                .value_name("N")
                .help("The lines above the header");

            /// The number of lines below the table, not counting empty ones.
            skip_footer: Count = Flag::new("skip-footer")
                .value_name("N")
                .help("The lines below the table, not counting empty ones");

            /// Whether records of nothing but delimiters and spaces are skipped.
            skip_blank: Switch = Flag::new("skip-blank")
                .help("Skip records of nothing but delimiters and spaces");

            /// Whether the first record is data.
            no_header: Switch = Flag::new("no-header")
                .help("The first record is data");

            /// Whether the header is matched by name, in any order and letter case, with extra
            /// columns allowed.
            loose_header: Switch = Flag::new("loose-header")
                .help(
                    "Match the header by name, in any order and case, with extra columns allowed"
                );

            /// Whether the header lacks a name for the first column.
            row_labels: Switch = Flag::new("row-labels")
                .help("The header lacks a name for the first column");

            /// Whether a row of units follows the header.
            units_row: Switch = Flag::new("units-row")
                .help("A row of units follows the header");

            /// Whether a delimiter ends every record.
            trailing_delimiter: Switch = Flag::new("trailing-delimiter")
                .help("A delimiter ends every record");

            /// Whether the spaces around a field are dropped.
            trim: Switch = Flag::new("trim")
                .help("Drop the spaces around each field");

            /// The tokens that stand for a missing value. CSV output uses the first. `temp=-999`
            /// is for one column.
            missing: Words = Flag::new("missing")
                .value_name("TOKEN")
                .common()
                .help("What stands for a missing value; may repeat; COLUMN=TOKEN is for one column");

            /// Whether a token for a missing value counts inside quotes too.
            quoted_missing: Switch = Flag::new("quoted-missing")
                .help("Missing tokens count in quotes too");

            /// The decimal mark: a point or a comma.
            decimal: Character = Flag::new("decimal")
                .value_name("C")
                .common()
                .help("The decimal mark");

            /// The mark between thousands.
            thousands: Character = Flag::new("thousands")
                .value_name("C")
                .help("The mark between thousands");

            /// Whether a number may start with `+`. It is never guessed, because telephone numbers
            /// do too.
            plus_signs: Switch = Flag::new("plus-signs")
                .help("A number may start with +");

            /// The words for true.
            true_words: Words = Flag::new("true")
                .value_name("WORD")
                .help("A word for true; may repeat");

            /// The words for false.
            false_words: Words = Flag::new("false")
                .value_name("WORD")
                .help("A word for false; may repeat");

            /// How dates are written, in the manner of `strptime`: `%d/%m/%Y`. `%s` is Unix time.
            /// `shipped=%d/%m/%Y` is for one column, and each such format adds to the others.
            date_format: Formats = Flag::new("date-format")
                .value_name("FORMAT")
                .common()
                .help("How dates are written, such as %d/%m/%Y; COLUMN=FORMAT is for one column");

            /// The offset of times that are written without one: `+01:00`, or `Z`.
            utc_offset: Text = Flag::new("utc-offset")
                .value_name("OFFSET")
                .help("The offset of times that are written without one, such as +01:00");

            /// Whether runs of spaces and tabs separate the fields, in place of the delimiter.
            whitespace: Switch = Flag::new("whitespace")
                .help("Runs of spaces and tabs separate fields; the same as -d whitespace");

            /// Whether a record that repeats the header or the row of units is skipped.
            repeated_headers: Switch = Flag::new("repeated-headers")
                .help("Skip records that repeat the header");

            /// Whether a delimiter ends the header, though it ends no other record.
            header_delimiter: Switch = Flag::new("header-delimiter")
                .help("A delimiter ends the header alone");

            /// Whether a Ctrl-Z as the last byte marks the end of the text, and is no part of it.
            ctrl_z: Switch = Flag::new("ctrl-z")
                .help("Ignore a Ctrl-Z as the last byte");

            /// Whether short records are filled with missing values. It is never guessed, because
            /// a short record may as well have lost a field in its middle.
            pad_rows: Switch = Flag::new("pad-rows")
                .help("Fill short records with missing values");

            /// Whether a column with a declared type may have spellings such as `+1.5`, `Inf`, `Yes`
            /// and `9:05`. If it is off, a condition never changes the type of a text column.
            loose_values: Switch = Flag::new("loose-values")
                .help("Declared columns may have spellings such as +1.5, Inf, Yes and 9:05");

            /// The currency symbol or the percent sign that the numbers of a column have: `price=$`.
            symbol: Words = Flag::new("symbol")
                .value_name("COLUMN=C")
                .help("The currency symbol or the % that a column's numbers have; may repeat");

            /// Whether a missing token that is a number, such as `-999`, also matches `-999.0`.
            missing_by_value: Switch = Flag::new("missing-by-value")
                .help("A missing token such as -999 also matches -999.0");

            /// Whether a row of totals at the end of a file is left out. If it is off, such a row
            /// is read as data.
            skip_totals: Switch = Flag::new("skip-totals")
                .help("Leave out the row of totals of each file that ends in one");

            /// The number of rows in the header. The first has the names, and the others are
            /// skipped, but for a row of units.
            header_rows: Count = Flag::new("header-rows")
                .value_name("N")
                .help("The rows of the header, of which the first has the names");

            /// The missing tokens that are text in one column: `country=NA`.
            not_missing: Words = Flag::new("not-missing")
                .value_name("COLUMN=TOKEN")
                .help("A missing token that is text in one column; may repeat");

            /// Whether text is in quotes, so that `NA`, `NULL` and the like are missing values in
            /// a column of text if they have none.
            quoted_text: Switch = Flag::new("quoted-text")
                .help("Text is in quotes, so NA, NULL and the like are missing without them");

            /// Whether dates such as `2024-03-01` are read beside those in the date format. They
            /// are, unless this is off.
            iso_dates: Switch = Flag::new("iso-dates")
                .help("Read dates like 2024-03-01 beside those in the given format; on by default");

            /// Whether a column whose first value is in quotes is text, even if it looks like
            /// numbers or dates. That holds for the text cells of a workbook.
            quoted_strings: Switch = Flag::new("quoted-strings")
                .help("A column whose values are in quotes is text, whatever they look like");

            /// The sheet of a workbook: its name, its number from 1, a pattern with `*`, or several of these with commas.
            sheet: Text = Flag::new("sheet")
                .value_name("NAME")
                .common()
                .help("The sheet of a workbook: a name or a number; for several, a list with commas or a pattern");
        }
    };
}
