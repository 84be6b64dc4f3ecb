//! `scripts/tool` and `scripts/demo`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;

use crate::harness::*;

/// A machine without conda, and an archive laid out like envtest's.
struct BareMachine(TempDir);

impl BareMachine {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let bin = home.path().join("bin");
        let content = home.path().join("controller-tools/envtest");
        fs::create_dir(&bin).unwrap();
        for name in "bash curl dirname gzip id ln mkdir openssl rm sed tar tr uname".split(' ') {
            let path = Run::new("bash").args(&["-c", "type -P $0", name]).succeed();
            symlink(path.trim(), bin.join(name)).unwrap();
        }
        fs::create_dir_all(&content).unwrap();
        fs::write(content.join("etcd"), "from the archive").unwrap();
        fs::set_permissions(content.join("etcd"), PermissionsExt::from_mode(0o755)).unwrap();
        Run::new("tar").args(&["-czf", "envtest.tar.gz", "controller-tools"]).dir(&home).succeed();
        Self(home)
    }

    fn checksum(&self) -> String {
        let archive = fs::read(self.0.path().join("envtest.tar.gz")).unwrap();
        ring::digest::digest(&ring::digest::SHA512, &archive)
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    fn tool(&self, name: &str) -> Run {
        let home = self.0.path();
        Run::new(repository("scripts/tool"))
            .arg(name)
            .env("PATH", home.join("bin"))
            .env("KUBEPLAN_TOOLS_DIR", home.join("cache"))
            .env("ENVTEST_URL", format!("file://{}/envtest.tar.gz", home.display()))
    }
}

#[test]
fn without_conda_the_envtest_archive_is_installed_once() {
    let machine = BareMachine::new();
    let path = machine.tool("etcd").env("ENVTEST_SHA512", machine.checksum()).succeed();
    assert_eq!(fs::read_to_string(path.trim()).unwrap(), "from the archive");

    fs::remove_file(machine.0.path().join("envtest.tar.gz")).unwrap();
    assert_eq!(machine.tool("etcd").succeed(), path);
    let refusal = machine.tool("kube-controller-manager").output().expect(1).stderr;
    assert!(refusal.contains("the envtest archive has no kube-controller-manager"), "{refusal}");
}

#[test]
fn an_archive_with_another_checksum_installs_nothing() {
    let machine = BareMachine::new();
    let refusal = machine.tool("etcd").output().expect(1).stderr;
    assert!(refusal.contains(&format!("has the SHA-512 checksum {}", machine.checksum())), "{refusal}");
    assert_eq!(fs::read_dir(machine.0.path().join("cache")).unwrap().count(), 0);
}

#[test]
fn a_named_folder_of_binaries_is_used_or_refused_but_never_passed_over() {
    let machine = BareMachine::new();
    let assets = machine.0.path().join("controller-tools/envtest");
    assert_eq!(
        Path::new(machine.tool("etcd").env("KUBEBUILDER_ASSETS", &assets).succeed().trim()),
        assets.join("etcd")
    );
    let refusal = machine.tool("kube-apiserver").env("KUBEBUILDER_ASSETS", &assets).output().expect(1).stderr;
    assert!(refusal.contains("which has no kube-apiserver"), "{refusal}");
}

#[test]
fn the_demos_commands_and_link_work_and_it_leaves_nothing_behind() {
    demo(&[]);
}

#[test]
fn the_demo_shows_a_rollout_with_the_edited_cluster_first() {
    let text = demo(&["--rollout"]);
    assert!(text.contains("Planning its upgrade\n\nUnlike the rest: prod-us\n"), "{text}");
}

/// Does what the demo says, and gives what it printed.
fn demo(arguments: &[&str]) -> String {
    let temporary = TempDir::new().unwrap();
    let mut demo = Process::spawn(
        Run::new(repository("scripts/demo"))
            .args(arguments)
            .env("KUBEPLAN_BIN", env!("CARGO_BIN_EXE_kubeplan"))
            .env("KUBEBUILDER_ASSETS", tool("kube-apiserver").parent().unwrap())
            .env("TMPDIR", temporary.path())
            .command(),
    );
    let text = eventually("the demo's instructions", || {
        assert!(demo.status().is_none(), "{}{}", demo.stdout(), demo.stderr());
        Some(demo.stdout()).filter(|text| text.contains("Ctrl-C"))
    });
    assert!(text.contains("web:1.5.0") && !text.contains("second-password"), "{text}");

    let indented = |after: &str| {
        let block = text.split_once(after).unwrap().1.split("\n\n").nth(1).unwrap();
        block.lines().map(str::trim).collect::<Vec<_>>().join("\n")
    };
    let link = indented("in a browser");
    let browser = Client::new("", b"");
    assert!(browser.get(&link).status < 400);
    let executed = Run::new("bash").args(&["-ec", &indented("in another terminal")]).succeed();
    assert!(executed.to_lowercase().contains("succeeded"), "{executed}");

    demo.signal("TERM");
    demo.wait();
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    text
}
