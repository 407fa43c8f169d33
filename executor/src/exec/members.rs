//! What a step on a member of a nested column, such as `user.token`, does to that column.
//!
//! A member is offered as a column of its own, so its value is there twice. **A step must not leave
//! the old value in the output**: dropping a member removes it from each column that holds it, and
//! after any other change those columns can no longer be read.

use std::collections::{BTreeMap, BTreeSet};

use tamis_core::{
    Result, bits,
    budget::Buffer,
    column::Column,
    decoded::DecodeTarget,
    schema::{Field, Schema},
    types::DataType,
    value::{Cell, nested_parts},
};
use tamis_parser::json::{MemberAction, remove_members};

use super::{columns::SourceColumns, error::StepError};
use crate::plan::Step;

/// What the steps do to the members of one nested column.
#[derive(Clone, Debug, Default)]
pub struct MemberChange {
    /// The name of the column in the source.
    column: String,
    /// The paths of the members that are removed.
    dropped: BTreeSet<String>,
    /// A member whose old value the column would still show.
    outdated: Option<String>,
    /// The type of the column in Arrow, if its values are stored in Arrow's row format too.
    #[cfg(feature = "arrow")]
    arrow_type: Option<arrow_schema::DataType>,
}

/// The change to each nested column on whose members some step acts. It updates their `fields`.
pub fn follow_steps(
    steps: &[Step],
    source: &SourceColumns,
    fields: &mut [Field],
) -> Result<BTreeMap<usize, MemberChange>> {
    let schema = &source.schema;
    let mut dropped = Vec::new();
    let mut changed = Vec::new();
    for step in steps {
        match step {
            Step::Drop(names) => {
                dropped.extend(names.iter().filter_map(|name| schema.lookup(name)));
            }
            Step::Rename(pairs) => {
                changed.extend(pairs.iter().filter_map(|(name, _)| schema.lookup(name)));
            }
            Step::Add(name, _) => changed.extend(schema.position(name)),
            Step::Fill(name, _) | Step::Convert(name, _) => changed.extend(schema.lookup(name)),
            _ => {}
        }
    }
    let mut by_parent = BTreeMap::<usize, MemberChange>::new();
    for member in dropped {
        let path = schema.fields()[member].name();
        for parent in parents(path, schema) {
            let change = by_parent.entry(parent).or_default();
            change.dropped.insert(path.into());
        }
    }
    for member in changed.into_iter().filter(|&own| own >= source.visible) {
        let path = schema.fields()[member].name();
        for parent in parents(path, schema) {
            let change = by_parent.entry(parent).or_default();
            if !change.removes(path) {
                change.outdated = Some(path.into());
            }
        }
    }
    for (&parent, change) in &mut by_parent {
        let field = &mut fields[parent];
        change.column = field.name().into();
        #[cfg(feature = "arrow")]
        change.narrow(field)?;
    }
    Ok(by_parent)
}

/// The paths of the objects that may hold a member: `a` and `a.b` for `a.b.c`.
pub fn outer_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

/// The nested columns that hold a member.
fn parents(path: &str, schema: &Schema) -> impl Iterator<Item = usize> {
    outer_paths(path)
        .filter_map(|outer| schema.position(outer))
        .filter(|&column| schema.fields()[column].data_type() == DataType::Nested)
}

impl MemberChange {
    /// The paths of the members that are removed.
    pub fn dropped(&self) -> impl Iterator<Item = &String> {
        self.dropped.iter()
    }

    fn removes(&self, path: &str) -> bool {
        self.dropped.contains(path) || outer_paths(path).any(|outer| self.dropped.contains(outer))
    }

    fn action(&self, path: &str) -> MemberAction {
        let holds = |dropped: &String| outer_paths(dropped).any(|outer| outer == path);
        if self.removes(path) {
            MemberAction::Remove
        } else if self.dropped.iter().any(holds) {
            MemberAction::Descend
        } else {
            MemberAction::Keep
        }
    }

    /// Sets the rows of `target` to the `values` without the dropped members. Their text is
    /// appended to `bytes`.
    pub(super) fn apply(
        &self,
        values: Column<'_>,
        mut target: DecodeTarget<'_>,
        bytes: &mut Buffer<u8>,
    ) -> Result<()> {
        if let Some(member) = &self.outdated {
            return Err(StepError::OutdatedMember {
                member: member.clone(),
                column: self.column.clone(),
            }
            .into());
        }
        let mut present = Buffer::new(bytes.budget());
        for row in bits::rows(target.rows) {
            if let Cell::Bytes(value) = values.cell(row) {
                present.push((row, value))?;
            }
        }
        #[cfg(feature = "arrow")]
        let arrow_rows = self.narrow_rows(present.iter().map(|&(_, value)| value))?;
        #[cfg(feature = "arrow")]
        let mut arrow_rows = arrow_rows.iter().flatten();
        for (row, value) in present.drain() {
            let start = bytes.len();
            let (json, _) = nested_parts(value);
            let out = bytes.room(value.len())?;
            remove_members(json, &self.column, &|path, _| self.action(path), out);
            // The NUL says that the text before it is JSON.
            out.extend(value.get(json.len()));
            #[cfg(feature = "arrow")]
            if let Some(arrow_row) = arrow_rows.next() {
                bytes.extend(arrow_row.data())?;
            }
            target.set_span(row, start, bytes.len());
        }
        Ok(())
    }
}

#[cfg(feature = "arrow")]
mod structs {
    //! Removes members from the structs of Arrow, in step with their JSON text.

    use std::{io, sync::Arc};

    use arrow_array::{Array, ArrayRef, StructArray, cast::AsArray, new_empty_array};
    use arrow_row::Rows;
    use arrow_schema::DataType as ArrowType;
    use tamis_core::{
        Result,
        schema::{Field, carried, carrying},
        types::DataType,
        value::nested_parts,
    };
    use tamis_parser::json::{MemberAction, push_key};

    use super::MemberChange;
    use crate::{
        exec::error::StepError,
        storage::nested::{from_rows, to_rows},
    };

    impl MemberChange {
        /// Gives a field the type that its values have without the dropped members.
        pub(super) fn narrow(&mut self, field: &mut Field) -> Result<()> {
            let Some(whole) = carried::<ArrowType>(field).cloned() else {
                return Ok(());
            };
            let narrowed = self.narrow_array(&new_empty_array(&whole), &self.column)?;
            if *narrowed.data_type() != whole {
                // Whatever else the field carries describes the members that it had.
                let plain = Field::new(field.name(), DataType::Nested);
                let plain = plain.with_nullable(field.is_nullable());
                *field = carrying(plain, narrowed.data_type().clone());
            }
            self.arrow_type = Some(whole);
            Ok(())
        }

        /// The row format of some stored values without the dropped members, if they have one.
        pub(super) fn narrow_rows<'a>(
            &self,
            values: impl Iterator<Item = &'a [u8]>,
        ) -> Result<Option<Rows>> {
            let Some(whole) = &self.arrow_type else {
                return Ok(None);
            };
            let rows = values.map(|value| Some(nested_parts(value).1));
            let array = from_rows(rows, whole).map_err(io::Error::other)?;
            let narrowed = self.narrow_array(&array, &self.column)?;
            Ok(Some(to_rows(&narrowed).map_err(io::Error::other)?))
        }

        fn narrow_array(&self, array: &ArrayRef, path: &str) -> Result<ArrayRef> {
            let Some(structs) = array.as_struct_opt() else {
                return Ok(array.clone());
            };
            let mut fields = Vec::new();
            let mut arrays = Vec::new();
            for (field, values) in structs.fields().iter().zip(structs.columns()) {
                let mut member_path = path.to_owned();
                push_key(&mut member_path, field.name());
                let values = match self.action(&member_path) {
                    MemberAction::Remove => continue,
                    MemberAction::Keep => values.clone(),
                    MemberAction::Descend => self.narrow_array(values, &member_path)?,
                };
                let field = field.as_ref().clone();
                fields.push(field.with_data_type(values.data_type().clone()));
                arrays.push(values);
            }
            if fields.is_empty() {
                return Err(StepError::AllMembersDropped(path.into()).into());
            }
            let narrowed = StructArray::try_new(fields.into(), arrays, structs.nulls().cloned());
            Ok(Arc::new(narrowed.map_err(io::Error::other)?))
        }
    }
}
