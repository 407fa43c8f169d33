//! What a run says of itself, and its form as JSON.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tamis_vm::Result;

use crate::{
    context::Context,
    counts::Counts,
    ledger::Stop,
    plan::{Hooks, Origin, Plan},
    recipe::{self, Absent},
    source::{InputFacts, Provider},
};

const VERSION: u64 = 1;

#[derive(Clone, Debug)]
pub struct Receipt {
    /// Without rows and callbacks, which a receipt should not keep alive.
    pub plan: Plan,
    pub facts: Facts,
    /// Of the table that the run read.
    pub parent: Option<Arc<Receipt>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub engine: String,
    pub sources: Vec<InputFacts>,
    pub assumed: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub complete: bool,
    pub stop: Stop,
    pub peak_bytes: u64,
    pub spilled_bytes: u64,
    pub threads: usize,
    pub simd: String,
    /// Seconds since 1970-01-01T00:00:00Z.
    pub finished_at: u64,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_blake3: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    tamis: String,
    version: u64,
    #[serde(flatten)]
    facts: Facts,
    recipe_blake3: String,
}

/// The parts that are read as they stand, which `flatten` would not allow.
#[derive(Deserialize)]
struct Nested<'a> {
    #[serde(borrow)]
    recipe: &'a RawValue,
    #[serde(borrow, default)]
    parent: Option<&'a RawValue>,
}

impl Receipt {
    pub fn new(plan: &Plan, context: &Context) -> Self {
        let mut plan = Plan { hooks: Hooks { cancel: None, watcher: None, ..plan.hooks.clone() }, ..plan.clone() };
        let mut parent = None;
        if let Origin::Rows(provider) = &mut plan.origin {
            (parent, *provider) = (provider.receipt(), Arc::new(Absent(provider.describe())));
        }
        let (sources, assumed, counts, complete, peak_bytes, spilled_bytes, finished_at, seconds, result_blake3) =
            Default::default();
        let (engine, simd, stop) =
            (format!("tamis {}", env!("CARGO_PKG_VERSION")), context.level.name().into(), Stop::EndOfSource);
        let facts = Facts {
            engine,
            sources,
            assumed,
            counts,
            complete,
            stop,
            peak_bytes,
            spilled_bytes,
            threads: 1,
            simd,
            finished_at,
            seconds,
            result_blake3,
        };
        Self { plan, facts, parent }
    }

    /// With the memory, the disk and the time that its run has taken up to now.
    pub fn closed(mut self, context: &Context) -> Self {
        let facts = &mut self.facts;
        (facts.peak_bytes, facts.spilled_bytes) = (context.budget.peak() as u64, context.spilled.load(Relaxed));
        facts.seconds = context.started.elapsed().as_secs_f64();
        facts.finished_at = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        self
    }

    /// A scan of rows that came from this run, with its resources and its order of floats.
    pub fn plan_for(&self, provider: impl Provider + 'static) -> Plan {
        let own = &self.plan;
        Plan {
            limits: own.limits.resources(),
            hooks: own.hooks.clone(),
            float_order: own.float_order,
            ..Plan::of_rows(provider)
        }
    }

    pub fn recipe_digest(&self) -> Result<String> {
        Ok(blake3::hash(recipe::plan_to_json(&self.plan)?.as_bytes()).to_string())
    }

    pub fn to_json(&self) -> Result<String> {
        let stored = Stored {
            tamis: "receipt".into(),
            version: VERSION,
            facts: self.facts.clone(),
            recipe_blake3: self.recipe_digest()?,
        };
        let mut json = recipe::pretty(&stored)?.trim_end().trim_end_matches('}').trim_end().to_string();
        let parent = self.parent.as_ref().map(|parent| parent.to_json()).transpose()?;
        for (name, nested) in [("recipe", Some(recipe::plan_to_json(&self.plan)?)), ("parent", parent)] {
            json.extend(nested.map(|nested| format!(",\n  \"{name}\": {}", nested.trim_end().replace('\n', "\n  "))));
        }
        Ok(json + "\n}\n")
    }

    pub fn from_json(json: &str) -> Result<Self> {
        recipe::check_header(json, "receipt", VERSION)?;
        let (stored, nested): (Stored, Nested<'_>) = (recipe::parse(json)?, recipe::parse(json)?);
        let parent = nested.parent.map(|parent| Self::from_json(parent.get())).transpose()?.map(Arc::new);
        Ok(Self { plan: recipe::plan_from_json(nested.recipe.get())?, facts: stored.facts, parent })
    }
}

impl Drop for Receipt {
    /// A long chain of tables would otherwise be dropped by recursion.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut parent) = next.and_then(Arc::into_inner) {
            next = parent.parent.take();
        }
    }
}
