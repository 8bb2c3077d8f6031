//! The peer: Flink, run from its jars by a short Java program.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::queries::{self, Query};
use crate::servers::Process;
use crate::settings::Settings;

const HOW_TO_GET: &str = "give --no-peer, or get Flink's jars and name their folder with --flink:
    pip install --no-deps --target flink apache-flink-libraries==2.3.0
    tidewatch-bench nexmark --flink flink/pyflink/lib";

/// The folder of Flink's jars, if it is to run.
pub fn jars(settings: &Settings) -> Result<Option<&Path>> {
    if settings.no_peer {
        return Ok(None);
    }
    let folder = settings.flink.as_deref().context(HOW_TO_GET)?;
    let mut names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let has_flink = names.any(|name| name.to_string_lossy().starts_with("flink-dist"));
    ensure!(has_flink, "{} has no flink-dist jar: {HOW_TO_GET}", folder.display());
    Ok(Some(folder))
}

/// The best time of each of the `chosen` queries, by its number. `folder` has the events.
pub async fn run(jars: &Path, folder: &Path, chosen: &[Query]) -> Result<HashMap<usize, Duration>> {
    let (definitions, queries) = queries::read(include_str!("flink.sql"));
    let (program, definitions_file) = (folder.join("Peer.java"), folder.join("definitions.sql"));
    fs::write(&program, include_str!("Peer.java"))?;
    fs::write(&definitions_file, definitions.replace("{folder}", &folder.display().to_string().replace('\'', "''")))?;

    let mut command = Command::new("java");
    command.args(["-XX:+UseParallelGC", "-XX:InitialRAMPercentage=50", "-XX:MaxRAMPercentage=50"]);
    command.arg(format!("-Djava.io.tmpdir={}", folder.display()));
    command.arg("--class-path").arg(jars.join("*")).arg(program).arg(definitions_file);
    for query in queries.iter().filter(|query| chosen.iter().any(|ours| ours.number == query.number)) {
        for form in query.sql.trim().split_terminator(';') {
            command.arg(format!("q{}", query.number)).arg(form);
        }
    }

    let (output, mut times) = (Process::spawn(&mut command)?.finish().await?, HashMap::new());
    for line in output.lines() {
        let mut words = line.strip_prefix('q').unwrap_or_default().split(' ').map(str::parse::<usize>);
        let (Some(Ok(number)), Some(Ok(millis))) = (words.next(), words.next()) else { continue };
        let time = Duration::from_millis(millis as u64);
        eprintln!("    {line}");
        times.entry(number).and_modify(|best| *best = time.min(*best)).or_insert(time);
    }
    ensure!(times.len() == chosen.len(), "Flink did not time every query: {output}");
    Ok(times)
}
