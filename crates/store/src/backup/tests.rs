use tidewatch_types::Value;

use super::*;

fn collect(bytes: &mut Vec<u8>) -> impl FnMut(&[u8]) -> Result<()> {
    |piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    }
}

fn small_backup() -> Vec<u8> {
    let mut table = Table::new(&[0]);
    table.apply(&RowChange::insert([Value::Int(1), "one".into()].into_iter().collect())).unwrap();
    let image = Image {
        commit: 7,
        definitions: vec![(b"name".into(), b"value".into())],
        tables: vec![(TableId(1), Arc::new(table))],
        streams: Vec::new(),
        states: vec![(TableId(2), b"state".into())],
    };
    let mut bytes = Vec::new();
    image.write(collect(&mut bytes)).unwrap();
    bytes
}

fn refusal(bytes: &[u8]) -> String {
    Backup::open(Path::new("b"), bytes).and_then(Backup::verify).unwrap_err().message.clone()
}

#[test]
fn every_cut_and_every_damaged_byte_is_named() {
    let whole = small_backup();
    Backup::open(Path::new("b"), &whole[..]).and_then(Backup::verify).unwrap();
    let signature = whole.iter().position(|&byte| byte == b'\n').unwrap();
    for at in 0..whole.len() {
        assert_eq!(refusal(&whole[..at]), "backup \"b\" is cut short");
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (at % 8);
        let due = if at <= signature { "\"b\" is not a Tidewatch backup" } else { "backup \"b\" is damaged" };
        assert_eq!(refusal(&damaged), due, "byte {at}");
    }
}

#[test]
fn a_newer_format_can_be_verified_but_not_restored() {
    let (mut bytes, mut start) = (Vec::new(), Vec::new());
    let mut frames = Writer::new(collect(&mut bytes)).unwrap();
    put_words([900, 7], &mut start);
    [(START, &start[..]), (99, b"unheard of"), (END, b"")].iter().for_each(|(kind, it)| frames.put(*kind, it).unwrap());
    drop(frames);
    let backup = Backup::open(Path::new("b"), &bytes[..]).unwrap();
    let due = format!("backup \"b\" has format 900, but this program reads format {FORMAT}");
    assert_eq!(backup.check_format().unwrap_err().message, due);
    backup.verify().unwrap();
}
