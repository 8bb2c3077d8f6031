//! Transactions are serializable, in the order of their commits.
//!
//! Random transactions overlap on one server. Those that commit are then run one at a time on another, where each statement
//! must give the same answer, and which must end with the same rows. A writer leaves its number in a stream, which records
//! the order and adds no conflict. A reader counts that stream's rows, which says where in the order it stands.

mod anomalies;
mod statements;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio_postgres::{Client, SimpleQueryMessage};

use self::statements::{CONTENTS, SCHEMA};
use crate::support::{Server, rows, setting};

const CONNECTIONS: usize = 4;
const TRANSACTIONS: usize = 120;
const CONFLICT: &str = "40001";

/// Its rows and its count, or its SQLSTATE.
type Answer = Result<Vec<String>, String>;

async fn ask(client: &Client, sql: &str) -> Answer {
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|at| row.get(at).unwrap_or("")).collect::<Vec<_>>().join("|"))
        }
        SimpleQueryMessage::CommandComplete(count) => Some(format!("({count})")),
        _ => None,
    };
    match client.simple_query(sql).await {
        Ok(messages) => Ok(messages.into_iter().filter_map(text).collect()),
        Err(error) => Err(error.code().unwrap_or_else(|| panic!("{sql}: {error:?}")).code().into()),
    }
}

/// What a client sends, a request at a time, and the answers that it has had.
#[derive(Debug)]
struct Transaction {
    requests: Vec<String>,
    answers: Vec<Answer>,
    is_reader: bool,
}

impl Transaction {
    fn random(number: usize, random: &mut Rng, alters: bool) -> Self {
        let (kind, length, mark) =
            (random.u8(..10), random.usize(1..=4), format!("INSERT INTO commits VALUES ({number})"));
        let is_reader = kind == 0;
        let mut next = || if is_reader { statements::read(random, alters) } else { statements::any(random, alters) };
        let statements = (0..length).map(|_| next());
        let block = |first: &str, statements: Vec<String>, last: String| {
            [vec![format!("BEGIN; {first}")], statements, vec![last]].concat()
        };
        let requests = match kind {
            0 => block("SELECT count(*) FROM commits", statements.collect(), "COMMIT".into()),
            1 => vec![statements.chain([mark]).collect::<Vec<_>>().join("; ")],
            _ => block(&mark, statements.collect(), "COMMIT".into()),
        };
        Self { requests, answers: Vec::new(), is_reader }
    }

    fn is_over(&self) -> bool {
        self.answers.len() == self.requests.len()
    }

    fn has_committed(&self) -> bool {
        self.answers.last().is_some_and(Result::is_ok)
    }

    /// Within a block it goes on after an error, which is then one more thing that it has learned.
    async fn answer(&self, client: &Client, at: usize) -> Answer {
        if at == 0 || at + 1 == self.requests.len() {
            return ask(client, &self.requests[at]).await;
        }
        let answer = ask(client, &format!("SAVEPOINT s; {}", self.requests[at])).await;
        if answer.is_err() {
            client.batch_execute("ROLLBACK TO s").await.unwrap();
        }
        // If a row breaks two constraints, either may be the one that is named.
        answer.map_err(|code| if code.starts_with("23") { "23".into() } else { code })
    }
}

/// With `abreast`, several requests are under way at once. Otherwise the seed decides all.
async fn overlap(clients: &[Client], random: &mut Rng, abreast: bool, alters: bool) -> Vec<Transaction> {
    let mut all: Vec<_> = (0..TRANSACTIONS).map(|number| Transaction::random(number, random, alters)).collect();
    let (mut running, mut waiting) = (Vec::from_iter(clients.iter().zip(0..)), clients.len()..TRANSACTIONS);
    while !running.is_empty() {
        random.shuffle(&mut running);
        let chosen = &running[..if abreast { random.usize(1..=running.len()) } else { 1 }];
        let answers = join_all(chosen.iter().map(|&(client, it)| all[it].answer(client, all[it].answers.len()))).await;
        chosen.iter().zip(answers).for_each(|(&(_, it), answer)| all[it].answers.push(answer));
        running.retain_mut(|(_, it)| !all[*it].is_over() || waiting.next().map(|next| *it = next).is_some());
    }
    all
}

async fn replay(client: &Client, transaction: &Transaction, seed: u64) {
    for (at, answer) in transaction.answers.iter().enumerate() {
        let (alone, request) = (transaction.answer(client, at).await, &transaction.requests[at]);
        assert!(alone == *answer, "seed {seed}: in its turn {request} gives {alone:?}, unlike in {transaction:#?}");
    }
}

#[tokio::test]
async fn random_transactions_do_what_they_would_one_at_a_time() {
    let (first, mut conflicts, mut commits) = (setting("TIDEWATCH_SEED", 1), 0, 0);
    for seed in first..first + setting("TIDEWATCH_ROUNDS", 4) {
        let (server, serial) = (Server::start(&["serve"]), Server::in_memory());
        let (clients, alone) = (join_all((0..CONNECTIONS).map(|_| server.connect())).await, serial.connect().await);
        for client in [&clients[0], &alone] {
            client.batch_execute(SCHEMA).await.unwrap();
        }
        let all = overlap(&clients, &mut Rng::with_seed(seed), seed % 2 == 0, seed % 4 >= 2).await;

        let order = rows(&clients[0], "TABLE commits").await;
        let writers: Vec<_> = order.iter().map(|number| &all[number.parse::<usize>().unwrap()]).collect();
        let acknowledged = all.iter().filter(|it| !it.is_reader && it.has_committed()).count();
        assert!(writers.iter().all(|it| it.has_committed()) && writers.len() == acknowledged, "seed {seed}");
        for place in 0..=writers.len() {
            let stands_here =
                |it: &&Transaction| it.is_reader && it.answers[0].as_ref().unwrap()[1] == place.to_string();
            for transaction in all.iter().filter(stands_here).chain(writers.get(place).copied()) {
                replay(&alone, transaction, seed).await;
            }
        }
        for query in CONTENTS {
            assert_eq!(ask(&clients[0], query).await, ask(&alone, query).await, "seed {seed}: {query}");
        }
        for transaction in all.iter().filter(|it| it.answers.contains(&Err(CONFLICT.into()))) {
            assert!(!transaction.is_reader && transaction.requests.len() > 1, "seed {seed}: {transaction:#?}");
            conflicts += 1;
        }
        commits += writers.len();
    }
    println!("{commits} writers committed, and {conflicts} met a conflict");
    assert!(conflicts > 0 && commits > conflicts / 2, "{commits} commits and {conflicts} conflicts show little");
}
