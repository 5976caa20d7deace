//! A server with one file under every name, and a clock that only moves when told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_store::{Options, Stores};
use rowmark_table::{Clock, Environment, Result, Storage};

pub const FILES: [&str; 3] = [
    "s3://bucket/t/f.parquet",
    "gs://bucket/t/f.parquet",
    "abfss://container@account.dfs.core.windows.net/t/f.parquet",
];

#[derive(Default)]
pub struct Server {
    pub endpoint: String,
    pub content: Mutex<Vec<u8>>,
    /// A request that holds this text is refused.
    pub refused: Mutex<Option<String>>,
    pub clock: Arc<Time>,
    /// The line and headers of each.
    requests: Mutex<Vec<String>>,
}

#[derive(Debug, Default)]
pub struct Time(pub AtomicI64);

#[async_trait]
impl Clock for Time {
    fn now_ms(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }

    async fn sleep(&self, _: Duration) {}
}

pub fn options(pairs: &[(&str, &str)]) -> Options {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub async fn read(stores: &Stores, file: &str, range: Range<u64>) -> Result<Vec<u8>> {
    Ok(stores.read_ranges(file, &[range]).await?.concat())
}

impl Server {
    pub fn start(size: usize) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            content: Mutex::new(
                (0..=250).collect::<Vec<u8>>().repeat(size / 251 + 1)[..size].into(),
            ),
            ..Self::default()
        });
        let serving = server.clone();
        std::thread::spawn(move || listener.incoming().for_each(|it| serving.answer(it.unwrap())));
        server
    }

    /// With keys for every cloud, and this server as each.
    pub fn stores(&self, more: &[(&str, &str)]) -> Result<Stores> {
        let mut all = options(&[
            ("aws_endpoint", &self.endpoint),
            ("aws_region", "us-east-1"),
            ("aws_access_key_id", "own-key-id"),
            ("aws_secret_access_key", "own-secret"),
            ("aws_session_token", "own-token"),
            ("google_base_url", &self.endpoint),
            ("google_token", "own-token"),
            ("azure_storage_endpoint", &self.endpoint),
            ("azure_storage_token", "own-token"),
        ]);
        all.extend(options(more));
        Stores::new(&Environment { clock: self.clock.clone(), ..Environment::system() }, &all)
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock())
    }

    pub fn slice(&self, range: &Range<u64>) -> Vec<u8> {
        self.content.lock()[range.start as usize..range.end as usize].into()
    }

    fn answer(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let header = |name: &str| request.lines().find_map(|line| line.strip_prefix(name));
        let length = header("content-length: ").map_or(0, |it| it.parse().unwrap());
        reader.take(length).read_to_end(&mut Vec::new()).unwrap();
        self.requests.lock().push(request.clone());

        let content = self.content.lock();
        let range = header("range: bytes=").and_then(|it| it.split_once('-'));
        let range = range.map(|(first, last)| [first, last].map(|it| it.parse::<usize>().unwrap()));
        let (status, body) = match range {
            _ if self.refused.lock().as_ref().is_some_and(|text| request.contains(text)) => {
                ("403 Forbidden".to_owned(), &[][..])
            }
            Some([first, _]) if first >= content.len() => ("416 Too Far".to_owned(), &[][..]),
            Some([first, last]) => {
                let (last, size) = (last.min(content.len() - 1), content.len());
                let status = format!("206 Part\r\nContent-Range: bytes {first}-{last}/{size}");
                (status, &content[first..=last])
            }
            None if request.starts_with("DELETE") => ("204 Gone".to_owned(), &[][..]),
            None => ("200 OK".to_owned(), &content[..]),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\nETag: \"tag\"\r\n\
             Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n",
            body.len()
        );
        let body = if request.starts_with("GET") { body } else { &[] };
        // A client may hang up on a long reply.
        let _ = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(body));
    }
}
