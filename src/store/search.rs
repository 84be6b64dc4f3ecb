//! Lists of plans, filtered and searched.

use sqlx::Row;

use super::plans::decode;
use super::select::Select;
use super::{PlanRecord, Store, StoreError, text};
use crate::wire::PlanFilter;

/// Further words of a search are left out, which only widens it.
const MOST_WORDS: usize = 12;

impl Store {
    /// Newest first. Who may see them, and `awaiting_me`, are the caller's to judge.
    pub async fn plans(&self, filter: &PlanFilter, limit: usize) -> Result<Vec<PlanRecord>, StoreError> {
        let mut select = Select::from("SELECT record FROM plans");
        let is_about_object = filter.kind.is_some() || filter.name.is_some();
        for (condition, value) in [
            ("state = ?", filter.state.map(|state| state.as_str())),
            ("LOWER(cluster) = LOWER(?)", filter.cluster.as_deref()),
            ("namespace = LOWER(?)", filter.namespace.as_deref().filter(|_| !is_about_object)),
            ("set_name = LOWER(?)", filter.set.as_deref()),
            ("LOWER(title) = LOWER(?)", filter.title.as_deref()),
            ("LOWER(repository) = LOWER(?)", filter.repository.as_deref()),
            ("pull_request IN (?, LTRIM(?, '#!'))", filter.pull_request.as_deref()),
            ("LOWER(commit_id) = LOWER(?)", filter.commit.as_deref()),
            ("LOWER(author) = LOWER(?)", filter.author.as_deref()),
            ("based_on = ?", filter.based_on.as_deref()),
            ("id < ?", filter.cursor.as_deref()),
        ] {
            select.and(condition, value.map(text))?;
        }
        if filter.standalone == Some(true) {
            select.and_any(&["rollout_id IS NULL".to_owned()]);
        }
        if is_about_object {
            let (namespace, name) = match filter.name.as_deref().and_then(|name| name.split_once('/')) {
                Some((namespace, name)) => (Some(namespace), Some(name)),
                None => (filter.namespace.as_deref(), filter.name.as_deref()),
            };
            let columns = [("name", name), ("kind", filter.kind.as_deref()), ("namespace", namespace)];
            let writes_it = self.writes_object(&mut select, &columns)?;
            select.and_any(&[writes_it]);
        }
        for word in filter.search.iter().flat_map(|words| words.split_whitespace()).take(MOST_WORDS) {
            self.search_for(&mut select, word)?;
        }
        select.newest_first(limit, &self.pool).await?.iter().map(|row| decode(row.try_get(0)?)).collect()
    }

    /// The plans whose id ends in these eight characters.
    pub async fn plans_by_short_id(&self, short: &str) -> Result<Vec<PlanRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT record FROM plans WHERE SUBSTR(id, 29) = LOWER($1)").bind(text(short));
        query.fetch_all(&self.pool).await?.iter().map(|json: &String| decode(json)).collect()
    }

    fn search_for(&self, select: &mut Select, word: &str) -> Result<(), StoreError> {
        let escaped = word.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let pattern = select.bind(text(&format!("%{escaped}%")))?;
        let mut places = vec![
            format!("search LIKE {pattern} ESCAPE '!'"),
            format!("LOWER(cluster) || '/' || namespace || '/' || COALESCE(set_name, '') LIKE {pattern} ESCAPE '!'"),
            format!("LOWER(cluster) || '/' || set_name LIKE {pattern} ESCAPE '!'"),
        ];
        if let Some((repository, number)) = word.split_once(['#', '!']) {
            let number = select.bind(text(number))?;
            let repository = select.bind(text(repository))?;
            places.push(format!("pull_request = {number} AND LOWER({repository}) IN ('', LOWER(repository))"));
        }
        match word.split_once('/') {
            Some((first, name)) => {
                places.push(self.writes_object(select, &[("name", Some(name)), ("namespace", Some(first))])?);
                places.push(self.writes_object(select, &[("name", Some(name)), ("kind", Some(first))])?);
            }
            None => places.push(self.writes_object(select, &[("name", Some(word))])?),
        }
        select.and_any(&places);
        Ok(())
    }

    /// The condition that a plan writes an object with these values.
    fn writes_object(
        &self,
        select: &mut Select,
        columns: &[(&'static str, Option<&str>)],
    ) -> Result<String, StoreError> {
        let mut conditions = Vec::new();
        for (column, value) in columns {
            if let Some(value) = value {
                conditions.push(format!("plan_objects.{column} = {}", select.bind(self.search_key(value.trim()))?));
            }
        }
        Ok(format!("id IN (SELECT plan_id FROM plan_objects WHERE {})", conditions.join(" AND ")))
    }
}
