//! The manual's examples. A page's `sql` blocks run in order, in one connection to a new database, and each `output`
//! block must be among what they print, in its turn.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::output;
use crate::support::{PASSWORD, Server, rows, tidewatch};

#[test]
fn examples_run_and_print_what_is_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let mut shown = 0;
    for path in pages.chain([root.join("README.md")]) {
        let page = fs::read_to_string(&path).unwrap();
        let blocks = |kind| page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(kind));
        if blocks("sql\n").next().is_none() {
            continue;
        }
        let server = Server::start(&["serve", "--clock", "2026-03-07T09:00:00Z"]);
        let script = server.folder().join("page.sql");
        fs::write(&script, blocks("sql\n").collect::<String>()).unwrap();
        let printed = output(tidewatch(&server.folder()).arg("sql").stdin(File::open(script).unwrap()));
        let mut rest = &printed[..];
        for expected in blocks("output\n") {
            let after = rest.split_once(expected).map(|(_, after)| after);
            rest = after
                .unwrap_or_else(|| panic!("{} shows\n{expected}but the rest of its output is\n{rest}", path.display()));
            shown += 1;
        }
    }
    assert!(shown > 0);
}

#[tokio::test]
async fn the_commands_that_compile_an_application_and_compress_a_backup_work() {
    let (server, root) = (Server::start(&["serve"]), Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    let folder = server.folder();
    output(Command::new("cp").arg("-R").arg(root.join("examples")).arg(&folder));
    for page in ["compile.md", "backup.md"] {
        let page = fs::read_to_string(root.join("docs").join(page)).unwrap();
        let commands = page.split("```").find_map(|block| block.strip_prefix("sh\n")).unwrap();
        let script = format!("set -eo pipefail; tidewatch() {{ \"$0\" \"$@\"; }}\n{commands}");
        let mut shell = Command::new("bash");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_tidewatch")]).current_dir(&folder);
        output(shell.env("XDG_STATE_HOME", &folder).env("TIDEWATCH_PASSWORD", PASSWORD));
    }
    let copy = Server::start_with(server.into_folder(), |command| command.args(["serve", "--data", "restored"]));
    assert_eq!(rows(&copy.connect().await, "SELECT name FROM tidewatch.channels").await, ["outfile"]);
}
