//! Runs one member under the binding of the wider source.
//!
//! Each term of the condition's outermost `and` goes to one of three places. A term on the columns
//! of paths is decided once for each file. A term on the member's own columns goes to the member,
//! which may then skip rows. The others are left for the adapted batches.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use tamis_core::{Result, types::type_info};
use tamis_vm::{
    condition::{Condition, Connective},
    program::Program,
};

use super::{
    folders::{FolderTest, bind_terms, names_only, terms_of},
    paths::PathColumns,
};
use crate::{
    exec::{
        adapt::{Adaptation, ColumnSource, FileConstants},
        binding::Binding,
        cast::Cast,
        pass::Pass,
        sink::{OwnedReads, Reads},
        source::Source,
        worker::WorkerPool,
    },
    io::input::InputFile,
};

/// One member, about to be run.
pub struct MemberRun<'a> {
    /// The plan, with the keys of its other tables.
    pub plan: &'a Pass,
    /// That plan, bound to the wider source.
    pub binding: &'a Binding,
    /// The columns that come from paths.
    pub paths: &'a PathColumns,
    /// The files of the member.
    pub inputs: &'a [InputFile],
    /// Where each column of the wider source has its values.
    pub sources: Vec<ColumnSource>,
}

impl MemberRun<'_> {
    /// Hands every row of `member` to the pool's workers.
    ///
    /// # Errors
    ///
    /// As the member's own run, or if a value does not fit the wider source.
    pub fn run(self, member: &mut dyn Source, pool: &mut WorkerPool<'_>) -> Result<()> {
        let columns = member.columns();
        let mut folder_terms = Vec::new();
        let mut member_terms = Vec::new();
        let mut remaining_terms = Vec::new();
        let may_skip_rows = self.may_skip_rows();
        let is_constant =
            |name: &str| matches!(self.source_of(name), Some(ColumnSource::Constant(_)));
        let is_own = |name: &str| {
            let Some(ColumnSource::Stored(stored) | ColumnSource::Cast(stored, Cast::Scale(..))) =
                self.source_of(name)
            else {
                return false;
            };
            // Without the units that only the wider source has, a term would mean something else.
            let wider = self.binding.schema.lookup(name);
            let unit = wider.and_then(|column| self.binding.schema.fields()[column].unit());
            columns.schema.fields()[*stored].unit() == unit
        };
        for term in terms_of(&self.binding.condition) {
            if may_skip_rows && names_only(&term, is_own) {
                member_terms.push(term);
            } else if may_skip_rows && self.plan.skipping && names_only(&term, is_constant) {
                folder_terms.push(term);
            } else {
                remaining_terms.push(term);
            }
        }
        let folder_test = FolderTest::new(self.plan, &folder_terms, self.paths, pool.context);
        if folder_test.is_none() {
            remaining_terms.append(&mut folder_terms);
        }
        // A term may need a type that only the wider source has.
        let mut member_binding = match bind_terms(self.plan, &member_terms, columns.clone()) {
            Ok(binding) => binding,
            Err(_) => {
                remaining_terms.append(&mut member_terms);
                bind_terms(self.plan, &[], columns.clone())?
            }
        };
        let remaining = Condition::chain(Connective::And, remaining_terms);
        let remaining_program = Program::compile_in(&remaining, &self.binding.scope)?;

        let mut reads = self.wider_reads(&remaining_program, pool);
        let mut used: Vec<usize> = reads
            .iter()
            .flat_map(|reads| reads.columns.clone())
            .collect();
        used.sort_unstable();
        used.dedup();
        let may_fail = |&column: &usize| match &self.sources[column] {
            ColumnSource::Cast(stored, cast) => {
                cast.may_fail(columns.schema.fields()[*stored].data_type())
            }
            _ => false,
        };
        let checked_columns: Vec<usize> = used.iter().copied().filter(may_fail).collect();
        reads.push(Reads::values(&checked_columns).into());
        for reads in &mut reads {
            reads.columns = self.stored(&reads.columns);
        }
        member_binding.chooses_columns = self.binding.chooses_columns;
        member_binding.select = self.stored(&used);
        if member_binding.select.is_empty() {
            // Every binding selects something.
            member_binding.select.push(0);
        }
        let adaptation = Adaptation {
            schema: self.binding.source.schema.clone(),
            member_program: member_binding.program.clone(),
            remaining_program,
            reads,
            checked_columns,
            files: self.constants(folder_test)?,
            sources: self.sources,
        };
        pool.adapt(Arc::new(adaptation))?;
        member.run(&member_binding, pool)
    }

    /// Rules and some derived columns see every row, and a conversion that overflows is an error in every row.
    fn may_skip_rows(&self) -> bool {
        let fields = self.binding.source.schema.fields();
        let is_float = |column: usize| type_info(fields[column].data_type()).float.is_some();
        let mut changes = self.binding.changes.iter();
        !self.binding.sees_every_row()
            && !changes.any(|(&column, change)| change.converts() && is_float(column))
    }

    /// Where the column that a condition names has its values, unless a step adds or changes it.
    fn source_of(&self, name: &str) -> Option<&ColumnSource> {
        let column = self.binding.schema.lookup(name)?;
        self.sources
            .get(column)
            .filter(|_| !self.binding.changes.contains_key(&column))
    }

    /// What the run asks of the columns of the wider source.
    fn wider_reads(&self, remaining: &Program, pool: &WorkerPool<'_>) -> Vec<OwnedReads> {
        let binding = self.binding;
        let mut needed = remaining.columns().to_vec();
        needed.extend(binding.changes.keys().chain(binding.computed.keys()));
        needed.extend(binding.derived_from());
        if binding.rules.is_some() {
            // A row that fails a rule is shown whole.
            needed.extend(0..self.sources.len());
        }
        let all = pool.sink_reads().chain([Reads::values(&needed)]);
        let of_source = |reads: Reads<'_>| OwnedReads {
            columns: binding.scope.source_columns(reads.columns.iter().copied()),
            ..reads.into()
        };
        all.map(of_source).collect()
    }

    /// The member's columns behind some of the wider source.
    fn stored(&self, columns: &[usize]) -> Vec<usize> {
        columns
            .iter()
            .filter_map(|&column| self.sources[column].stored())
            .collect()
    }

    fn constants(
        &self,
        mut test: Option<FolderTest>,
    ) -> Result<HashMap<Option<PathBuf>, Arc<FileConstants>>> {
        let mut files = HashMap::new();
        for input in self.inputs {
            let values = self.paths.values(input)?;
            let is_ruled_out = match &mut test {
                Some(test) => !test.passes(&values)?,
                None => false,
            };
            files.insert(
                input.path.clone(),
                Arc::new(FileConstants {
                    values,
                    is_ruled_out,
                }),
            );
        }
        Ok(files)
    }
}
