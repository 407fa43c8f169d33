//! An aggregation as part of a recipe.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use tamis_core::Result;
use tamis_vm::condition::{Aggregate, AggregateFunction, Aggregation, GroupKey};

use super::literal::StoredExpr;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredAggregation {
    keys: Vec<StoredKey>,
    aggregates: Vec<StoredAggregate>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredKey {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    expression: StoredExpr,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredAggregate {
    name: String,
    #[serde(serialize_with = "write_function", deserialize_with = "read_function")]
    function: AggregateFunction,
    arguments: Vec<StoredExpr>,
}

fn write_function<S: Serializer>(function: &AggregateFunction, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(function.name())
}

fn read_function<'de, D: Deserializer<'de>>(input: D) -> Result<AggregateFunction, D::Error> {
    let name = String::deserialize(input)?;
    AggregateFunction::named(&name)
        .ok_or_else(|| Error::custom(format!("there is no aggregate {name:?}")))
}

impl StoredAggregation {
    pub fn new(aggregation: &Aggregation) -> Result<Self> {
        let keys = aggregation.keys.iter().map(|key| {
            Ok(StoredKey {
                name: key.name.clone(),
                expression: StoredExpr::new(&key.value)?,
            })
        });
        let aggregates = aggregation.aggregates.iter().map(|aggregate| {
            Ok(StoredAggregate {
                name: aggregate.name.clone(),
                function: aggregate.function,
                arguments: aggregate
                    .arguments
                    .iter()
                    .map(StoredExpr::new)
                    .collect::<Result<_>>()?,
            })
        });
        Ok(Self {
            keys: keys.collect::<Result<_>>()?,
            aggregates: aggregates.collect::<Result<_>>()?,
        })
    }

    pub fn to_aggregation(&self) -> Result<Aggregation> {
        let keys = self.keys.iter().map(|key| {
            Ok(GroupKey {
                name: key.name.clone(),
                value: key.expression.to_expr()?,
            })
        });
        let aggregates = self.aggregates.iter().map(|aggregate| {
            Ok(Aggregate {
                name: aggregate.name.clone(),
                function: aggregate.function,
                arguments: aggregate
                    .arguments
                    .iter()
                    .map(StoredExpr::to_expr)
                    .collect::<Result<_>>()?,
            })
        });
        Ok(Aggregation {
            keys: keys.collect::<Result<_>>()?,
            aggregates: aggregates.collect::<Result<_>>()?,
        })
    }
}
