//! The layout in which the consumer of record batches wants its text.

use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use tamis_core::schema::Schema;

use super::types::{EXTENSION_KEY, schema_to_arrow};

/// How text and bytes are laid out. No layout changes a value.
#[derive(Clone, Debug, Default)]
pub enum TextLayout {
    /// With offsets of 32 bits.
    #[default]
    Offsets,
    /// With offsets of 64 bits, as pandas holds text.
    LargeOffsets,
    /// As views, as Polars holds it.
    Views,
    /// As the column of the same name in this schema has it, if that is one of the three.
    Like(SchemaRef),
}

impl TextLayout {
    /// The schema of the record batches that hold rows of `schema`.
    pub fn apply(&self, schema: &Schema) -> SchemaRef {
        let usual = schema_to_arrow(schema);
        let fields = usual.fields().iter().map(|field| {
            let arrow_type = self.type_for(field).unwrap_or(field.data_type().clone());
            ArrowField::clone(field).with_data_type(arrow_type)
        });
        Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()))
    }

    fn type_for(&self, field: &ArrowField) -> Option<ArrowType> {
        use ArrowType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
        // An extension type has chosen its own layout.
        if field.metadata().contains_key(EXTENSION_KEY) {
            return None;
        }
        let [large, views] = match field.data_type() {
            Utf8 => [LargeUtf8, Utf8View],
            Binary => [LargeBinary, BinaryView],
            _ => return None,
        };
        match self {
            Self::Offsets => None,
            Self::LargeOffsets => Some(large),
            Self::Views => Some(views),
            Self::Like(schema) => {
                let (_, wanted) = schema.column_with_name(field.name())?;
                [large, views]
                    .into_iter()
                    .find(|own| own == wanted.data_type())
            }
        }
    }
}
