//! A plan: a source, some steps and some limits.

use std::{collections::BTreeMap, io::Read, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_core::{
    schema::{Field, Schema},
    types::{DataType, FloatOrder},
};
use tamis_parser::dialect::Dialect;
use tamis_vm::condition::{Function, Mention};

use super::{Gate, Hooks, Join, Limits, Once, Slice, Stage, Step};

/// All that a scan is asked to do.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Where its rows come from.
    pub origin: Origin,
    /// What they must obey.
    pub gate: Gate,
    /// What is done to them, in the order in which it was written.
    pub steps: Vec<Step>,
    /// The zone in which instants meet the calendar.
    pub time_zone: Option<String>,
    /// The other tables, by the names that conditions use.
    pub references: BTreeMap<String, Arc<Plan>>,
    /// How NaN and the zeros compare.
    pub float_order: FloatOrder,
    /// Whether a file's metadata may rule rows out.
    pub skipping: bool,
    /// Where faulty records go, instead of stopping the run.
    pub rejects: Option<PathBuf>,
    /// Whether that path came from a recipe. Anyone may have written that, so no run writes there.
    pub has_untrusted_rejects: bool,
    /// Whether the receipt has digests of the inputs and of the result.
    pub digests: bool,
    /// What a run may use.
    pub limits: Limits,
    /// How whoever reads its result will order that. No recipe stores it.
    pub later_order: LaterOrder,
    /// What else no recipe stores.
    pub hooks: Hooks,
}

/// What happens to the order of a result outside its plan. It decides how some columns must be read.
#[derive(Clone, Debug, Default)]
pub struct LaterOrder {
    /// The columns that will be put in order, as a join or an alignment may do.
    pub columns: Vec<String>,
    /// Whether the last step is a sort that only brings the rows of each key together, in any order.
    pub ends_in_partitions: bool,
}

/// Where the rows of a plan come from.
#[derive(Clone, Debug)]
pub enum Origin {
    /// Files and streams.
    Files(Arc<Files>),
    /// Rows that are not in a file: a table, Arrow batches, or the result of grouping.
    Rows(Arc<Rows>),
}

/// Stands for some rows in memory, which a [`Query`](crate::planner::Query) has.
#[derive(Debug)]
pub struct Rows {
    /// What they are, for `explain` and for recipes.
    pub description: String,
}

/// Some files of one format, and what is known of how to read them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// Files, folders and streams, in order.
    pub inputs: Vec<Input>,
    /// The name of their format. If `None`, the first file decides.
    pub format: Option<&'static str>,
    /// All columns, if they are declared.
    pub schema: Option<Schema>,
    /// Columns whose type is declared, whatever the schema or the inference says.
    pub types: Vec<Field>,
    /// The settings that were given for delimited text.
    pub dialect: Dialect,
    /// Whether the other settings are guessed.
    pub sniff: bool,
    /// The share of the only input that one part of a split scan reads.
    pub slice: Option<Slice>,
    /// Whether the files may differ in their columns, and in their formats.
    pub union: bool,
    /// The name of a column that holds the path of each row's file.
    pub file_column: Option<String>,
    /// What one part of a split scan must know of the paths of the whole.
    pub part: Option<PartPaths>,
}

impl Files {
    /// What is declared of the column with this name.
    pub fn declaration(&self, name: &str) -> Option<&Field> {
        let own = self.types.iter().rfind(|field| field.name() == name);
        own.or_else(|| {
            let schema = self.schema.as_ref()?;
            Some(&schema.fields()[schema.position(name)?])
        })
    }

    /// Whether a name is the path of a member of a column that is declared as nested.
    pub fn declares_member(&self, name: &str) -> bool {
        let mut parents = name
            .match_indices('.')
            .filter_map(|(dot, _)| self.declaration(&name[..dot]));
        parents.any(|parent| parent.data_type() == DataType::Nested)
    }
}

/// What a part needs, to give its file the columns that the whole scan takes from paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartPaths {
    /// The keys of the `key=value` folders of all the files.
    pub keys: Vec<String>,
    /// The folder to which the paths of the whole were relative.
    pub base: Option<PathBuf>,
    /// Whether the format of each file is recognised by itself, as in a union that names none.
    pub has_own_format: bool,
}

/// One input as the user gave it.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A file or a folder.
    Path(PathBuf),
    /// A stream without a name.
    Stream(Once<Box<dyn Read + Send>>),
}

impl Plan {
    /// A plan with no steps and no limits.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            gate: Gate::default(),
            steps: Vec::new(),
            time_zone: None,
            references: BTreeMap::new(),
            float_order: FloatOrder::default(),
            skipping: true,
            rejects: None,
            has_untrusted_rejects: false,
            digests: false,
            limits: Limits::default(),
            later_order: LaterOrder::default(),
            hooks: Hooks::default(),
        }
    }

    /// A plan that reads some files.
    pub fn of_files(files: Files) -> Self {
        Self::new(Origin::Files(Arc::new(files)))
    }

    /// The same source and settings, with other steps.
    pub fn with_steps(&self, steps: Vec<Step>) -> Self {
        Self {
            steps,
            ..self.clone()
        }
    }

    /// Its first step that needs all rows.
    pub fn first_stage(&self) -> Option<(usize, &Stage)> {
        let mut steps = self.steps.iter().enumerate();
        steps.find_map(|(position, step)| match step {
            Step::Stage(stage) => Some((position, stage)),
            _ => None,
        })
    }

    /// A function that looks at earlier rows, if its rules, filters or added columns call one.
    pub fn window(&self) -> Option<&'static Function> {
        let mut found = None;
        self.visit_names(&mut |mention| {
            if let Mention::Function(function) = mention
                && function.window().is_some()
            {
                found = Some(function);
            }
        });
        found
    }

    /// Visits all that its rules name, and its steps other than stages.
    pub fn visit_names<'a>(&'a self, visit: &mut dyn FnMut(Mention<'a>)) {
        for condition in self.gate.conditions() {
            condition.visit_names(visit);
        }
        for step in &self.steps {
            step.visit_names(visit);
        }
    }

    /// The joins before its first stage that its rules need.
    pub fn joins_of_rules(&self) -> Vec<&Join> {
        let mut names = Vec::new();
        for condition in self.gate.conditions() {
            condition.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    names.push(name);
                }
            });
        }
        let end = self
            .first_stage()
            .map_or(self.steps.len(), |(position, _)| position);
        let mut joins = Vec::new();
        // The key of one join may come from an earlier one.
        for step in self.steps[..end].iter().rev() {
            if let Step::Join(join) = step
                && names.iter().any(|name| join.column_in(name).is_some())
            {
                names.extend(join.key.iter().map(|(own, _)| own.as_str()));
                joins.insert(0, join);
            }
        }
        joins
    }

    /// Its inputs, and those of the other tables that it names.
    pub fn all_inputs(&self) -> Vec<&Input> {
        let mut inputs = Vec::new();
        if let Some(files) = self.files() {
            inputs.extend(&files.inputs);
        }
        for table in self.references.values() {
            inputs.extend(table.all_inputs());
        }
        inputs
    }

    /// Its files, unless its rows are in memory.
    pub fn files(&self) -> Option<&Files> {
        match &self.origin {
            Origin::Files(files) => Some(files),
            Origin::Rows(_) => None,
        }
    }
}

/// Hooks do not count. Rows in memory are equal only to themselves.
impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        let same_origin = match (&self.origin, &other.origin) {
            (Origin::Rows(own), Origin::Rows(other)) => Arc::ptr_eq(own, other),
            _ => self.files() == other.files(),
        };
        same_origin
            && self.steps == other.steps
            && self.time_zone == other.time_zone
            && self.references == other.references
            && self.gate == other.gate
            && self.float_order == other.float_order
            && self.skipping == other.skipping
            && self.rejects == other.rejects
            && self.digests == other.digests
            && self.limits == other.limits
    }
}
