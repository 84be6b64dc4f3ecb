// Migrations are embedded by a macro, which by itself does not notice a new file.
fn main() {
    println!("cargo:rerun-if-changed=migrations");
}
