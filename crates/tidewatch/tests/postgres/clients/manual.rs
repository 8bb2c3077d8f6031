//! The examples of `docs/clients.md`, as they are written.

use std::fs;

use super::{client, java, python, tools};
use crate::client::Client;
use crate::support::{Process, Server};

const PAGE: &str = include_str!("../../../../../docs/clients.md");

#[test]
fn each_drivers_example_prints_the_snapshot() {
    let server = Server::in_memory();
    let (port, folder) = (server.sql.port(), server.folder());
    let block = |kind: &str, nth| {
        let mut blocks = PAGE.split("```").filter_map(|block| block.strip_prefix(kind)?.strip_prefix('\n'));
        blocks.nth(nth).unwrap().replace(":7432", &format!(":{port}"))
    };
    let file = |name: &str, text: String| {
        fs::write(folder.join(name), text).unwrap();
        folder.join(name).display().to_string()
    };
    Client::of(&server).rows(&block("sql", 0));
    std::os::unix::fs::symlink(tools().join("node/node_modules"), folder.join("node_modules")).unwrap();
    let class = format!(
        "import java.sql.*; class Example {{ public static void main(String[] arguments) throws Exception {{
            String password = System.getenv(\"PGPASSWORD\"); {} }} }}",
        block("java", 0)
    );
    for mut command in [
        client(port, "sh", &["-c", &format!("exec stdbuf -oL {}", block("sh", 1))]),
        python(port, &["-u", "-c", &block("python", 0)]),
        java(port, &file("Example.java", class)),
        client(port, "node", &[&file("example.mjs", block("js", 0))]),
    ] {
        let mut example = Process::spawn(&mut command);
        let has_snapshot = example.lines.by_ref().any(|line| line.unwrap().contains("snapshot"));
        example.signal("TERM");
        assert!(has_snapshot, "{command:?}");
    }
}
