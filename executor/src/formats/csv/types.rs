//! The dialect and the columns that a CSV source has at present.
//!
//! They are either declared, or taken from an [`Inference`] that passes may still change. **The
//! columns do not follow the inference by themselves**: after a pass has changed it, they are stale
//! until they are refreshed.

use std::{collections::HashMap, sync::Arc};

use tamis_core::{
    Error, Result,
    schema::{Field, Schema},
    types::{PhysicalType, type_info},
};
use tamis_parser::{
    dialect::Dialect,
    field::Role,
    sniff::{Guess, TokenSet},
};

use super::{
    column::ColumnSpec,
    infer::{Inference, Nullability, override_types},
    version::Version,
};
use crate::{
    exec::columns::{SourceColumns, output_token},
    plan::{Demands, Files},
};

/// The present dialect and columns of a source, and the inference that they come from.
pub struct SourceTypes {
    files: Arc<Files>,
    /// `None` if everything is declared.
    pub inference: Option<Inference>,
    /// Whether the guess can no longer change.
    pub is_final: bool,
    /// Whether the guess rests on the sample alone, because no pass can be made to check it.
    pub is_from_sample_only: bool,
    /// The fault at which the last scan for types stopped.
    pub fault: Option<Error>,
    columns: Vec<ColumnSpec>,
    /// The fields of `columns`.
    schema: Schema,
}

impl SourceTypes {
    /// The types of files that are read with a declared schema and dialect.
    pub fn declared(files: &Arc<Files>, schema: &Schema) -> Result<Self> {
        let schema = override_types(schema, &files.types)?;
        let columns = schema.fields().iter().map(|field| ColumnSpec {
            field: field.clone(),
            role: Role::Declared,
            watched_tokens: TokenSet::default(),
            code_length: None,
            minds_loss: false,
        });
        Ok(Self {
            files: files.clone(),
            inference: None,
            is_final: true,
            is_from_sample_only: false,
            fault: None,
            columns: columns.collect(),
            schema,
        })
    }

    /// The types that `inference` guesses for some files, of which a plan has these `demands`.
    pub fn inferred(
        files: &Arc<Files>,
        mut inference: Inference,
        demands: &Demands,
        is_final: bool,
    ) -> Result<Self> {
        let columns: Vec<ColumnSpec> = (0..inference.column_count())
            .map(|column| inference.column(column, Nullability::Assumed))
            .collect();
        let schema = schema_of(&columns)?;
        let has_changed = inference.take_demands(demands, &schema);
        let mut types = Self {
            files: files.clone(),
            inference: Some(inference),
            is_final,
            is_from_sample_only: is_final,
            fault: None,
            schema,
            columns,
        };
        if has_changed {
            types.refresh(Nullability::Assumed)?;
        }
        Ok(types)
    }

    /// Lets passes change the guess again, after a column of text has been given another type. As
    /// text, it had no field that was worth looking at.
    pub fn reopen(&mut self) {
        self.is_final = self.is_from_sample_only;
    }

    /// The present dialect.
    pub fn dialect(&self) -> &Dialect {
        match &self.inference {
            Some(inference) => inference.dialect(),
            None => &self.files.dialect,
        }
    }

    /// The present schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The inference, if a pass may still change it.
    pub fn unfinished_inference(&self) -> Option<&Inference> {
        if self.is_final {
            return None;
        }
        self.inference.as_ref()
    }

    /// The name and the guess of each column, or nothing if everything is declared.
    pub fn guesses(&self) -> impl Iterator<Item = (&str, &Guess)> {
        self.inference.iter().flat_map(Inference::guesses)
    }

    /// Takes the columns from the inference again.
    pub fn refresh(&mut self, nullability: Nullability) -> Result<()> {
        self.refresh_with(nullability, &HashMap::new())
    }

    /// Takes the columns from the inference again. A column without any value takes the field that
    /// `suggested` has for its name.
    pub fn refresh_with(
        &mut self,
        nullability: Nullability,
        suggested: &HashMap<&str, Field>,
    ) -> Result<()> {
        let Some(inference) = &self.inference else {
            return Ok(());
        };
        self.columns.clear();
        for column in 0..inference.column_count() {
            let mut spec = inference.column(column, nullability);
            if spec.role == Role::Empty
                && let Some(field) = suggested.get(spec.field.name())
            {
                spec.field = field.clone();
            }
            self.columns.push(spec);
        }
        self.schema = schema_of(&self.columns)?;
        Ok(())
    }

    /// The version that a pass starts with.
    pub fn first_version(&self) -> Arc<Version> {
        let undecided = match self.unfinished_inference() {
            Some(inference) => inference.undecided_columns(),
            None => Vec::new(),
        };
        Arc::new(Version {
            number: 0,
            dialect: self.dialect().clone(),
            columns: self.columns.clone(),
            undecided,
            program: None,
        })
    }

    /// The columns as a plan is bound to them.
    pub fn source_columns(&self) -> SourceColumns {
        let has_raw_text = self
            .schema
            .fields()
            .iter()
            .map(|field| type_info(field.data_type()).physical_type != PhysicalType::Bytes)
            .collect();
        SourceColumns {
            has_raw_text,
            missing: output_token(self.dialect()),
            ..SourceColumns::of(self.schema.clone())
        }
    }
}

fn schema_of(columns: &[ColumnSpec]) -> Result<Schema> {
    Schema::new(columns.iter().map(|spec| spec.field.clone()).collect())
}
