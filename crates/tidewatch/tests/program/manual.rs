//! The manual's examples. A page's `sql` blocks run in order, in one connection to a new database, and each `output`
//! block must be among what they print, in its turn.

use std::fs::{self, File};
use std::path::Path;

use crate::output;
use crate::support::{Server, tidewatch};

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
