//! Reads many objects: by listing where that is cheaper and allowed, one by one otherwise.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use futures::future::join_all;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;

use super::{ApiError, Call, Cluster, Live, lists};
use crate::object::Address;

/// Fewer objects than this are not worth finding out how long their list is.
const FEWEST_TO_LIST: usize = 12;
/// One read costs the server about as much as this many items of a list.
const ITEMS_PER_READ: usize = 5;
const PAGE: usize = 500;
/// About the most that a page should weigh, since it is held whole.
const PAGE_BYTES: usize = 8 << 20;
/// A page that turns out larger is asked for again, shorter.
const MOST_PAGE_BYTES: usize = 3 * PAGE_BYTES;

/// Reads a known set of objects. A list serves each once, and after that it is read by itself.
pub struct Reader {
    cluster: Cluster,
    /// By URL.
    collections: HashMap<String, Collection>,
}

type Listed = Mutex<HashMap<String, Live>>;

struct Collection {
    call: Call,
    /// When it is first needed.
    rank: usize,
    wanted: HashSet<String>,
    /// `None` within: not listed after all.
    listed: OnceCell<Option<Listed>>,
    served: Mutex<HashSet<String>>,
}

impl Reader {
    pub fn new<'a>(cluster: &Cluster, targets: impl IntoIterator<Item = &'a Address>) -> Self {
        let mut collections = HashMap::new();
        // A definition can weigh a megabyte, so listing those of others never pays.
        for target in targets.into_iter().filter(|target| !target.resource.is_definition()) {
            let call = collection_of(target);
            let rank = collections.len();
            let entry = collections.entry(call.url.clone());
            let (wanted, listed, served) = Default::default();
            let collection = entry.or_insert(Collection { call, rank, wanted, listed, served });
            collection.wanted.insert(target.name.clone());
        }
        collections.retain(|_, collection| collection.wanted.len() >= FEWEST_TO_LIST);
        Self { cluster: cluster.clone(), collections }
    }

    /// Fetches the lists ahead of need, so that dry runs do not stall behind each of them in turn.
    pub async fn read_ahead(&self) {
        let mut collections: Vec<_> = self.collections.values().collect();
        collections.sort_by_key(|collection| collection.rank);
        for pair in collections.chunks(2) {
            join_all(pair.iter().map(|collection| self.listed(collection))).await;
        }
    }

    pub async fn read(&self, target: &Address) -> Result<Option<Live>, ApiError> {
        if let Some(collection) = self.collections.get(&collection_of(target).url)
            && let Some(listed) = self.listed(collection).await
            && collection.served.lock().unwrap_or_else(PoisonError::into_inner).insert(target.name.clone())
        {
            return Ok(listed.lock().unwrap_or_else(PoisonError::into_inner).remove(&target.name));
        }
        self.cluster.get(target).await
    }

    async fn listed<'a>(&self, collection: &'a Collection) -> Option<&'a Listed> {
        let list = || async { self.list(collection).await.ok().flatten().map(Mutex::new) };
        collection.listed.get_or_init(list).await.as_ref()
    }

    async fn list(&self, collection: &Collection) -> Result<Option<HashMap<String, Live>>, ApiError> {
        let Collection { call, wanted, .. } = collection;
        let mut page = self.cluster.page(call, 1, "").await?;
        if !page.next.is_empty() && page.remaining.is_none_or(|count| count > wanted.len() * ITEMS_PER_READ) {
            return Ok(None);
        }
        let mut found = HashMap::new();
        let mut largest = 0;
        let mut all = Vec::new();
        let mut bytes = 0;
        loop {
            largest = page.largest_item().max(largest);
            bytes += page.items.iter().map(Live::size).sum::<usize>();
            if let Some(lists) = self.cluster.lists.as_ref().filter(|_| bytes <= lists::MOST_BYTES) {
                all.extend(page.items.iter().cloned());
                if page.next.is_empty() {
                    lists.keep(call, std::mem::take(&mut all));
                }
            }
            let items = page.items.into_iter().filter(|live| wanted.contains(&live.meta.name));
            found.extend(items.map(|live| (live.meta.name.clone(), live)));
            if page.next.is_empty() || found.len() == wanted.len() {
                return Ok(Some(found));
            }
            page = self.cluster.page(call, page_length(largest), &page.next).await?;
        }
    }
}

fn collection_of(target: &Address) -> Call {
    Call::list(&target.resource, target.namespace.as_deref())
}

struct Page {
    items: Vec<Live>,
    next: String,
    remaining: Option<usize>,
}

impl Page {
    fn largest_item(&self) -> usize {
        self.items.iter().map(Live::size).max().unwrap_or(0)
    }
}

fn page_length(largest_item: usize) -> usize {
    (PAGE_BYTES / largest_item.max(1)).clamp(1, PAGE)
}

impl Cluster {
    /// Up to `limit` of the objects that a list call selects.
    pub async fn list(&self, call: &Call, limit: usize) -> Result<Vec<Live>, ApiError> {
        let mut items = Vec::new();
        self.list_each(call, limit, |live| items.push(live)).await?;
        Ok(items)
    }

    /// The same, with one page in memory at a time. Says whether the list was read to its end.
    pub async fn list_each(&self, call: &Call, limit: usize, mut each: impl FnMut(Live)) -> Result<bool, ApiError> {
        if let Some(items) = self.lists.as_ref().and_then(|lists| lists.get(call)) {
            items.iter().take(limit).cloned().for_each(each);
            return Ok(items.len() <= limit);
        }
        let mut left = limit;
        let mut next = String::new();
        let mut largest = 0;
        loop {
            let page = self.page(call, page_length(largest).min(left), &next).await?;
            largest = page.largest_item().max(largest);
            left = left.saturating_sub(page.items.len());
            page.items.into_iter().for_each(&mut each);
            if page.next.is_empty() || left == 0 {
                return Ok(page.next.is_empty());
            }
            next = page.next;
        }
    }

    async fn page(&self, call: &Call, limit: usize, from: &str) -> Result<Page, ApiError> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ListMeta {
            r#continue: Option<String>,
            remaining_item_count: Option<usize>,
        }

        let body = self.page_text(call, limit, from).await?;
        let split = move || {
            let List { metadata, items } = serde_json::from_slice(&body).map_err(|_| ApiError::unreadable())?;
            // Copied, so that an item that is kept does not keep its whole page.
            let items = items.into_iter().flatten().map(|item| Live::new(Bytes::from(item.get().to_owned())));
            let next = metadata.r#continue.unwrap_or_default();
            Ok(Page { items: items.collect::<Result<_, _>>()?, next, remaining: metadata.remaining_item_count })
        };
        crate::cpu::offload(split).await.unwrap_or_else(|_| Err(ApiError::unreadable()))
    }

    async fn page_text(&self, call: &Call, mut limit: usize, from: &str) -> Result<Bytes, ApiError> {
        let call = if from.is_empty() { call.clone() } else { call.clone().with("continue", from) };
        loop {
            let most_reply_bytes = if limit > 1 { MOST_PAGE_BYTES } else { usize::MAX };
            let page = Call { most_reply_bytes, ..call.clone() }.with("limit", &limit.to_string());
            match self.ask(&page).await {
                Err(ApiError { code: 413, .. }) if limit > 1 => limit = limit.div_ceil(32),
                reply => return Ok(reply?.body),
            }
        }
    }
}
