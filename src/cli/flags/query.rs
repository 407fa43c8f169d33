//! All the flags that describe a scan, apart from its files.

use clap::Args;

use super::{contract::ContractFlags, records::Records, source::Source, steps::Steps};

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    pub steps: Steps,
    #[command(flatten)]
    pub contract: ContractFlags,
    #[command(flatten)]
    pub records: Records,
    #[command(flatten)]
    pub source: Source,
}
