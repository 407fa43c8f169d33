//! All that one run, or one command of several runs, reads and writes.
//!
//! Each file is noted here when it is opened, whichever way it was named. That gives three
//! guarantees in one place: no side file replaces an input, every pass reads the same version of
//! each input, and the outputs appear together. **The main output is published last**, because it
//! may replace an input whose other records are in the side files.

use std::{
    collections::{HashMap, HashSet},
    fmt, mem,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, Weak, atomic::AtomicU64},
    time::Instant,
};

use tamis_core::{ErrorKind, Result, budget::Budget, error::Cause, sync::lock};

/// What an output is for. Outputs are published in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The faulty records.
    Rejects,
    /// The rows that do not match.
    Dropped,
    /// The page that `check` writes.
    Report,
    /// The stored plan.
    Recipe,
    /// The account of the run.
    Receipt,
    /// The rows that match. Only this one may replace a file of data that was read.
    Output,
}

/// The same for all the names of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileId {
    /// The numbers of the device and the inode of a file that exists.
    Inode(u64, u64),
    /// A URL, or a path without links.
    Path(PathBuf),
}

/// An output that is whole, and that nobody can see yet.
pub trait Unpublished: Send {
    /// Makes its bytes outlast a power cut.
    fn sync(&mut self) -> Result<()>;

    /// Puts it in its place.
    fn publish(self: Box<Self>) -> Result<()>;
}

/// Two uses of one file that cannot both be served.
#[derive(Debug, thiserror::Error)]
enum Clash {
    #[error("the {0} would replace an input file; choose another name")]
    Input(Role),
    #[error("the {0} and the {1} need a file each")]
    Outputs(Role, Role),
}

impl Cause for Clash {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// The inputs and the outputs of some runs. The default one publishes each output at once.
#[derive(Default)]
pub struct Transaction {
    waits_for_commit: bool,
    state: Mutex<State>,
    /// What its first run was given, and the later ones share.
    pub allowance: OnceLock<Allowance>,
}

/// The memory, the time and the disk that some runs use together.
#[derive(Clone)]
pub struct Allowance {
    /// All memory is charged to it.
    pub budget: Budget,
    /// When the first run began.
    pub started: Instant,
    /// The bytes that spill files hold now.
    pub disk_used: Arc<AtomicU64>,
}

#[derive(Default)]
struct State {
    data_files: HashSet<FileId>,
    /// Schemas, contracts, conditions and recipes.
    setting_files: HashSet<FileId>,
    /// For each input as it was named, a hash of the names and the versions of its files.
    versions: HashMap<PathBuf, u64>,
    outputs: HashMap<FileId, Role>,
    unpublished: Vec<(Role, Box<dyn Unpublished>)>,
}

impl Transaction {
    /// A transaction whose outputs wait for [`commit`](Self::commit).
    pub fn begin() -> Arc<Self> {
        Arc::new(Self {
            waits_for_commit: true,
            ..Self::default()
        })
    }

    /// Does some `work` in the transaction `outer`. If that has ended or never began, the work gets
    /// its own, which is committed on success.
    pub fn around<T>(outer: &Weak<Self>, work: impl FnOnce(&Arc<Self>) -> Result<T>) -> Result<T> {
        if let Some(outer) = outer.upgrade() {
            return work(&outer);
        }
        let own = Self::begin();
        let result = work(&own)?;
        own.commit()?;
        Ok(result)
    }

    /// Notes that rows are read from a file. Fails if a side file would replace it.
    pub fn read_data(&self, file: FileId) -> Result<()> {
        let mut state = lock(&self.state);
        match state.outputs.get(&file) {
            None | Some(Role::Output) => {}
            Some(&role) => return Err(Clash::Input(role).into()),
        }
        state.data_files.insert(file);
        Ok(())
    }

    /// Notes that settings are read from a file. Fails if any output would replace it.
    pub fn read_settings(&self, file: FileId) -> Result<()> {
        let mut state = lock(&self.state);
        if let Some(&role) = state.outputs.get(&file) {
            return Err(Clash::Input(role).into());
        }
        state.setting_files.insert(file);
        Ok(())
    }

    /// Notes the version of an input, and says whether each earlier pass has met the same one.
    pub fn is_same_version(&self, input: &Path, version: u64) -> bool {
        let mut state = lock(&self.state);
        *state.versions.entry(input.into()).or_insert(version) == version
    }

    /// Notes that a file will be written. Fails if it has another use that this would harm.
    pub fn write(&self, file: FileId, role: Role) -> Result<()> {
        let mut state = lock(&self.state);
        let replaces_data = role != Role::Output && state.data_files.contains(&file);
        if replaces_data || state.setting_files.contains(&file) {
            return Err(Clash::Input(role).into());
        }
        let first_role = *state.outputs.entry(file).or_insert(role);
        if first_role != role {
            return Err(Clash::Outputs(first_role, role).into());
        }
        Ok(())
    }

    /// Whether the main output is a file that rows were read from.
    pub fn replaces_input(&self) -> bool {
        let state = lock(&self.state);
        let mut outputs = state.outputs.keys();
        outputs.any(|file| state.data_files.contains(file))
    }

    /// Takes an output that is whole.
    pub fn add(&self, role: Role, output: Box<dyn Unpublished>) -> Result<()> {
        lock(&self.state).unpublished.push((role, output));
        if self.waits_for_commit {
            return Ok(());
        }
        self.commit()
    }

    /// Syncs all the outputs, and then publishes them in the order of their roles.
    pub fn commit(&self) -> Result<()> {
        let mut outputs = mem::take(&mut lock(&self.state).unpublished);
        outputs.sort_by_key(|(role, _)| *role);
        for (_, output) in &mut outputs {
            output.sync()?;
        }
        for (_, output) in outputs {
            output.publish()?;
        }
        Ok(())
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rejects => "rejects",
            Self::Dropped => "dropped rows",
            Self::Report => "report",
            Self::Recipe => "recipe",
            Self::Receipt => "receipt",
            Self::Output => "output",
        })
    }
}
