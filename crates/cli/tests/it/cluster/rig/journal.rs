use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

use super::{Order, Stream};
use crate::support::{Http, Response, fahao, run};

/// Of a larger call, the history keeps the first and the last ID. The list of IDs always has them all.
const WHOLE_CALL: u32 = 100;

/// Every ID that a test was given, on disk, for `fahao verify` to judge.
pub struct Journal {
    folder: TempDir,
    began: Instant,
    books: Mutex<BTreeMap<&'static str, Book>>,
}

struct Book {
    ids: File,
    history: Option<File>,
    count: u64,
}

impl Journal {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("fahao-journal-").tempdir().unwrap();
        Self { folder, began: Instant::now(), books: Mutex::default() }
    }

    /// Asks for IDs, one a line, and records any that come.
    pub fn call(
        &self,
        http: &mut Http,
        stream: &Stream,
        count: u32,
        key: Option<&str>,
    ) -> io::Result<Response> {
        self.call_since(Instant::now(), http, stream, count, key)
    }

    /// As `call`, for the retry of a call that `began` earlier.
    pub fn call_since(
        &self,
        began: Instant,
        http: &mut Http,
        stream: &Stream,
        count: u32,
        key: Option<&str>,
    ) -> io::Result<Response> {
        let path = format!("/v1/ids/{}?count={count}{}", stream.name, stream.query);
        let mut headers = vec![("Accept", "text/plain")];
        headers.extend(key.map(|key| ("Idempotency-Key", key)));
        let response = http.send("POST", &path, &headers, "")?;
        match response.status {
            200 => self.record(stream, began, count, &response.body),
            status => assert_eq!(status, 503, "{}: {}", stream.name, response.body),
        }
        Ok(response)
    }

    /// Records a call that has just ended.
    pub fn record(&self, stream: &Stream, began: Instant, count: u32, lines: &str) {
        let [began_us, ended_us] = [began, Instant::now()].map(|time| (time - self.began).as_micros() as u64);
        let create =
            |ending| File::create(self.folder.path().join(format!("{}.{ending}", stream.name))).unwrap();
        let mut books = self.books.lock().unwrap();
        let book = books.entry(stream.name).or_insert_with(|| Book {
            ids: create("ids"),
            history: (stream.order == Order::Strict).then(|| create("calls")),
            count: 0,
        });
        book.ids.write_all(lines.as_bytes()).unwrap();
        book.count += u64::from(count);
        if let Some(history) = &mut book.history {
            let mut lines = lines.lines();
            let ids: Vec<_> = match count {
                ..=WHOLE_CALL => lines.collect(),
                _ => lines.next().into_iter().chain(lines.next_back()).collect(),
            };
            let call = json!({ "began_us": began_us, "ended_us": ended_us, "ids": ids });
            history.write_all(format!("{call}\n").as_bytes()).unwrap();
        }
    }

    /// How many IDs the stream has been given.
    pub fn count(&self, stream: &Stream) -> u64 {
        self.books.lock().unwrap().get(stream.name).map_or(0, |book| book.count)
    }

    /// How many IDs there are if none repeats and every strict history is in order; else the findings.
    pub fn verdict(&self) -> Result<u64, String> {
        let verify = |args: &[&str]| {
            let ran = run(fahao(&["verify"]).args(args).current_dir(self.folder.path()));
            if ran.code == 0 { Ok(ran.stdout) } else { Err(ran.stdout + &ran.stderr) }
        };
        let mut total = 0;
        for (name, book) in self.books.lock().unwrap().iter() {
            let said = verify(&[&format!("{name}.ids")])?;
            assert!(
                said.starts_with(&format!("{} ID", book.count)),
                "{name} was asked for {}: {said}",
                book.count
            );
            if book.history.is_some() {
                verify(&["--strict", &format!("{name}.calls")])?;
            }
            total += book.count;
        }
        Ok(total)
    }

    #[track_caller]
    pub fn verify(&self) -> u64 {
        self.verdict().unwrap_or_else(|findings| panic!("{findings}"))
    }

    /// How many numbers below the stream's highest were given to nobody.
    pub fn skipped(&self, stream: &Stream) -> u64 {
        let text = fs::read_to_string(self.folder.path().join(format!("{}.ids", stream.name))).unwrap();
        text.lines().map(|line| line.parse::<u64>().unwrap()).max().unwrap() - self.count(stream)
    }

    /// Asserts that the stream was given 1, 2, 3 and so on, with none left out.
    #[track_caller]
    pub fn assert_no_gap(&self, stream: &Stream) {
        let text = fs::read_to_string(self.folder.path().join(format!("{}.ids", stream.name))).unwrap();
        let mut numbers: Vec<u64> = text.lines().map(|line| line.parse().unwrap()).collect();
        numbers.sort_unstable();
        let stray = numbers.into_iter().zip(1..).find(|(number, place)| number != place);
        assert_eq!(stray, None, "a number of {} is out of its place", stream.name);
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the IDs are kept in {}", self.folder.path().display());
        }
    }
}
