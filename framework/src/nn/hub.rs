//! Pretrained weights from the Hugging Face Hub, through the cache that its other clients share.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, fs};

use hf_hub::progress::{ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError};

use crate::Error;
use crate::weights::{self, Weights};

const FILE_NAME: &str = "model.safetensors";
/// The default of `HF_HUB_DOWNLOAD_TIMEOUT`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a download is started. `hf-hub` retries failed requests, but not an interrupted or invalid body.
const MAX_ATTEMPTS: usize = 2;

/// Splits `owner/name@revision` into the repository and the optional revision.
pub fn split_revision(source: &str) -> (&str, Option<&str>) {
    source.split_once('@').map_or((source, None), |(repository, revision)| (repository, Some(revision)))
}

/// A connection to the Hub.
pub struct Hub {
    client: HFClientSync,
    is_offline: bool,
    /// How long a download may go without progress.
    timeout: Duration,
}

/// Sends `None` on progress; the download thread sends its result on the same channel.
struct Heartbeat(Sender<Option<Result<PathBuf, HFError>>>);

impl ProgressHandler for Heartbeat {
    fn on_progress(&self, _: &ProgressEvent) {
        self.0.send(None).ok();
    }
}

impl Hub {
    /// Reads the `HF_*` environment variables.
    pub fn from_environment(source: &str) -> Result<Self, Error> {
        let is_offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "on", "yes", "true"].iter().any(|name| value.eq_ignore_ascii_case(name)));
        let seconds = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|value| value.parse().ok());
        // Offline, no request is built, so HF_ENDPOINT need not be valid.
        let builder = if is_offline { HFClient::builder().endpoint("offline:") } else { HFClient::builder() };
        let client = builder.build_sync().map_err(|cause| make_error(source, format!("check HF_ENDPOINT: {cause}")))?;
        Ok(Self { client, is_offline, timeout: seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs) })
    }

    /// The tensors of `source`, which is `owner/name` or `owner/name@revision`. A valid cached file needs no request.
    pub fn load_weights(&self, source: &str, warn: &mut dyn FnMut(&str)) -> Result<Weights, Error> {
        let (repository, revision) = split_revision(source);
        let cached = self.find_cached_file(repository, revision);
        if self.is_offline {
            let path = cached.or_else(|| {
                let path = self.find_cached_file(repository, None)?;
                warn(&format!("{source} is not cached and HF_HUB_OFFLINE is set, so the cached `main` is used"));
                Some(path)
            });
            let path = path.ok_or_else(|| make_error(source, "it is not cached, and HF_HUB_OFFLINE is set"))?;
            return weights::read_foreign(&path);
        }
        let mut result = cached.ok_or_else(|| make_error(source, "not cached")).and_then(read_or_evict);
        for _ in 0..MAX_ATTEMPTS {
            if result.is_ok() {
                break;
            }
            result = match self.download_file(repository, revision) {
                Ok(path) => read_or_evict(path),
                Err(HFError::Request { source: cause, .. }) if !cause.is_connect() => Err(make_error(source, cause)),
                Err(cause) => return Err(make_error(source, cause)),
            };
        }
        result
    }

    fn find_cached_file(&self, repository: &str, revision: Option<&str>) -> Option<PathBuf> {
        let (owner, name) = hf_hub::split_id(repository);
        let model = self.client.model(owner, name);
        model.download_file().filename(FILE_NAME).maybe_revision(revision).local_files_only(true).send().ok()
    }

    /// `hf-hub` has no timeout for its metadata request, so the download runs in a thread that is abandoned if it stalls.
    fn download_file(&self, repository: &str, revision: Option<&str>) -> Result<PathBuf, HFError> {
        let (owner, name) = hf_hub::split_id(repository);
        let model = self.client.model(owner, name);
        let revision = revision.map(str::to_owned);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            loop {
                let request = model.download_file().filename(FILE_NAME).maybe_revision(revision.clone());
                match request.progress(Heartbeat(sender.clone())).send() {
                    // Another process is downloading the same file.
                    Err(HFError::CacheLockTimeout { .. }) if sender.send(None).is_ok() => {}
                    result => return drop(sender.send(Some(result))),
                }
            }
        });
        loop {
            match receiver.recv_timeout(self.timeout) {
                Ok(Some(result)) => return result,
                Ok(None) => {}
                Err(_) => {
                    let reason = format!("no data within {:?}; see HF_HUB_DOWNLOAD_TIMEOUT", self.timeout);
                    return Err(HFError::Other(reason));
                }
            }
        }
    }
}

/// Reads a cached file. An invalid one, such as a proxy's error page, is removed from the cache.
fn read_or_evict(path: PathBuf) -> Result<Weights, Error> {
    let result = weights::read_foreign(&path);
    if let Err(Error::Import { .. }) = result {
        // A snapshot is a symbolic link to a blob.
        path.canonicalize().and_then(fs::remove_file).ok();
        fs::remove_file(&path).ok();
    }
    result
}

fn make_error(source: &str, cause: impl std::fmt::Display) -> Error {
    Error::Import {
        origin: source.to_owned(),
        reason: format!("cannot fetch it from Hugging Face ({cause}); download its {FILE_NAME} and give that path"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::path::Path;
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::Array;

    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

    fn build_weights() -> Weights {
        [("bias".to_owned(), Array { shape: vec![2], values: vec![1.0, 2.0] })].into()
    }

    fn serialise_weights() -> Vec<u8> {
        weights::serialise(&build_weights(), Default::default(), false)
    }

    /// Serves `bodies` to successive GET requests on loopback. Returns the endpoint and the log of request lines.
    fn start_mock_hub(bodies: Vec<Vec<u8>>) -> (String, Arc<Mutex<Vec<String>>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        std::thread::spawn(move || {
            let mut bodies = bodies.into_iter();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let body = if head[0].starts_with("GET") { bodies.next().unwrap() } else { Vec::new() };
                log.lock().unwrap().push(head[0].clone());
                let headers = format!("ETag: \"blob\"\r\nX-Repo-Commit: {COMMIT}\r\nContent-Length: {}", body.len());
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n\r\n").unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        (endpoint, requests)
    }

    fn connect_hub(endpoint: &str, cache: &Path) -> Hub {
        let client = HFClient::builder().endpoint(endpoint).token("test").cache_dir(cache).build_sync().unwrap();
        Hub { client, is_offline: false, timeout: DEFAULT_TIMEOUT }
    }

    #[test]
    fn pinned_revision_is_downloaded_once() {
        let cache = tempfile::tempdir().unwrap();
        let (endpoint, requests) = start_mock_hub(vec![serialise_weights()]);
        let hub = connect_hub(&endpoint, cache.path());
        for _ in 0..2 {
            assert_eq!(hub.load_weights(&format!("a/b@{COMMIT}"), &mut |_| {}).unwrap(), build_weights());
        }
        let expected = ["HEAD", "GET"].map(|method| format!("{method} /a/b/resolve/{COMMIT}/{FILE_NAME} HTTP/1.1"));
        assert_eq!(*requests.lock().unwrap(), expected);
    }

    #[test]
    fn invalid_response_is_not_cached_and_invalid_cached_file_is_downloaded_again() {
        let cache = tempfile::tempdir().unwrap();
        let blob = cache.path().join("models--a--b/blobs/blob");
        let error_page = b"<html>sign in</html>".to_vec();
        let (endpoint, _) =
            start_mock_hub(vec![error_page.clone(), error_page, serialise_weights(), serialise_weights()]);
        let hub = connect_hub(&endpoint, cache.path());
        assert!(hub.load_weights("a/b", &mut |_| {}).is_err() && !blob.exists());
        assert_eq!(hub.load_weights("a/b", &mut |_| {}).unwrap(), build_weights());
        fs::write(&blob, "truncated").unwrap();
        assert_eq!(hub.load_weights("a/b", &mut |_| {}).unwrap(), build_weights());
    }

    #[test]
    fn offline_mode_reads_the_shared_cache_and_sends_no_request() {
        let cache = tempfile::tempdir().unwrap();
        let (endpoint, requests) = start_mock_hub(Vec::new());
        let hub = Hub { is_offline: true, ..connect_hub(&endpoint, cache.path()) };
        assert!(hub.load_weights("a/b", &mut |_| {}).unwrap_err().to_string().contains("HF_HUB_OFFLINE"));

        let snapshot = format!("snapshots/{COMMIT}/{FILE_NAME}");
        for (name, content) in [("refs/main", COMMIT.into()), (snapshot.as_str(), serialise_weights())] {
            let path = cache.path().join("models--a--b").join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        }
        let mut warning_count = 0;
        for source in ["a/b", "a/b@uncached"] {
            assert_eq!(hub.load_weights(source, &mut |_| warning_count += 1).unwrap(), build_weights());
        }
        assert_eq!((warning_count, requests.lock().unwrap().len()), (1, 0));
    }

    #[test]
    fn silent_server_times_out() {
        let cache = tempfile::tempdir().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub = Hub { timeout: Duration::from_millis(50), ..connect_hub(&endpoint, cache.path()) };
        assert!(hub.load_weights("a/b", &mut |_| {}).unwrap_err().to_string().contains("no data within"));
    }
}
