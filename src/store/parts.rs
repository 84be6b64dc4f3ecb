//! The large parts of a plan, which never change.

use std::io::Write;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Sealer, Store, StoreError, Tx};
use crate::manifest::Input;

#[derive(Debug, Clone, Copy)]
pub enum Part {
    Inputs,
    Objects,
    Steps,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Inputs => "inputs",
            Self::Objects => "objects",
            Self::Steps => "steps",
        }
    }

    fn place(self, plan_id: &str) -> String {
        format!("{} of plan {plan_id}", self.name())
    }
}

/// A part as it is stored. Sealing and opening take time, so callers do them off the async threads and outside
/// transactions.
pub struct SealedPart {
    plan_id: String,
    part: Part,
    sealed: Vec<u8>,
}

impl SealedPart {
    pub fn new<T: Serialize>(sealer: &Sealer, plan_id: &str, part: Part, items: &[T]) -> Result<Self, StoreError> {
        Ok(Self { plan_id: plan_id.to_owned(), part, sealed: sealer.seal(&part.place(plan_id), items)? })
    }

    pub fn open<T: DeserializeOwned>(self, sealer: &Sealer) -> Result<Vec<T>, StoreError> {
        sealer.open(&self.part.place(&self.plan_id), self.sealed)
    }

    /// Inputs are kept byte for byte: a JSON line with each file's name and length, then the files.
    pub fn from_inputs(sealer: &Sealer, plan_id: &str, inputs: &[Input]) -> Result<Self, StoreError> {
        let sealed = sealer.seal_with(&Part::Inputs.place(plan_id), |out| {
            let index: Vec<(&str, usize)> = inputs.iter().map(|file| (file.name.as_str(), file.bytes.len())).collect();
            serde_json::to_writer(&mut *out, &index)?;
            out.write_all(b"\n")?;
            inputs.iter().try_for_each(|file| out.write_all(&file.bytes))
        })?;
        Ok(Self { plan_id: plan_id.to_owned(), part: Part::Inputs, sealed })
    }

    pub fn into_inputs(self, sealer: &Sealer) -> Result<Vec<Input>, StoreError> {
        let place = self.part.place(&self.plan_id);
        let damaged = || StoreError::Damaged(place.clone());
        let mut rest = Bytes::from(sealer.open_bytes(&place, self.sealed)?);
        let line = rest.split_to(rest.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)? + 1);
        let index: Vec<(String, usize)> = serde_json::from_slice(&line).map_err(|_| damaged())?;
        let file = |(name, length)| (length <= rest.len()).then(|| Input { name, bytes: rest.split_to(length) });
        index.into_iter().map(file).collect::<Option<_>>().ok_or_else(damaged)
    }
}

impl Store {
    pub async fn part(&self, plan_id: &str, part: Part) -> Result<Option<SealedPart>, StoreError> {
        let query = sqlx::query_scalar("SELECT sealed FROM plan_parts WHERE plan_id = $1 AND part = $2");
        let sealed = query.bind(plan_id).bind(part.name()).fetch_optional(&self.pool).await?;
        Ok(sealed.map(|sealed| SealedPart { plan_id: plan_id.to_owned(), part, sealed }))
    }
}

impl Tx {
    pub async fn insert_part(&mut self, part: SealedPart) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO plan_parts (plan_id, part, sealed) VALUES ($1, $2, $3)");
        insert.bind(part.plan_id).bind(part.part.name()).bind(part.sealed).execute(&mut *self.sql).await?;
        Ok(())
    }
}
