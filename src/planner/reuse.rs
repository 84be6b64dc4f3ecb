//! Earlier dry runs, for plans that ask to `reuse` them. The memory is this process's own, and bounded.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lru::LruCache;

use super::finding::Finding;

const MAX_BYTES: usize = 24 << 20;
/// Webhooks and defaults can change while the object does not.
const MAX_AGE: Duration = Duration::from_secs(60 * 60);

struct Memory {
    findings: LruCache<String, (Instant, Finding)>,
    bytes: usize,
}

fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: LazyLock<Mutex<Memory>> =
        LazyLock::new(|| Mutex::new(Memory { findings: LruCache::unbounded(), bytes: 0 }));
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Roughly: changes take many times the room of their text.
fn weight(finding: &Finding) -> usize {
    700 + finding.diff.len() * 16 + finding.warnings.iter().map(String::len).sum::<usize>()
}

pub fn recall(key: &str) -> Option<Finding> {
    memory().findings.get(key).filter(|(at, _)| at.elapsed() < MAX_AGE).map(|(_, finding)| finding.clone())
}

pub fn remember(key: String, finding: &Finding) {
    if weight(finding) > MAX_BYTES / 64 {
        return;
    }
    let (entry, mut memory) = ((Instant::now(), finding.clone()), memory());
    memory.bytes += weight(finding);
    let mut gone = memory.findings.put(key, entry);
    loop {
        memory.bytes -= gone.map_or(0, |(_, finding)| weight(&finding));
        if memory.bytes <= MAX_BYTES {
            break;
        }
        gone = memory.findings.pop_lru().map(|(_, entry)| entry);
    }
}
