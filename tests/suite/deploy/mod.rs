//! What ships beside the binary: the chart, the Compose file and the scripts.

mod chart;
mod compose;
mod scripts;
