//! A new bucket on the test server, and the command line set up for it.

use std::{
    env, fs,
    net::SocketAddr,
    path::Path,
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::proxy::{Action, Proxy, Request, exchange, head_len};

pub const ACCESS_KEY: &str = "made-up-access-key";
pub const SECRET_KEY: &str = "made-up-secret-key";

pub struct Bucket {
    pub server: SocketAddr,
    pub name: String,
    /// The working folder of each command.
    pub folder: TempDir,
}

/// Makes a request without a signature, and gives the body of its reply.
pub fn request(server: SocketAddr, method: &str, path: &str, body: &[u8]) -> String {
    let len = body.len();
    let headers =
        format!("Host: {server}\r\nContent-Length: {len}\r\nx-amz-acl: public-read-write");
    let reply = exchange(
        server,
        &format!("{method} /{path} HTTP/1.1\r\n{headers}"),
        body,
    )
    .unwrap();
    let text = String::from_utf8_lossy(&reply);
    assert!(text.starts_with("HTTP/1.1 2"), "{method} {path}: {text}");
    text[head_len(&reply).unwrap()..].into()
}

impl Bucket {
    pub fn new() -> Self {
        let server = env::var("TAMIS_TEST_S3").expect("TAMIS_TEST_S3 names the server");
        let server: SocketAddr = server.parse().unwrap();
        assert!(server.ip().is_loopback());
        let folder = tempfile::Builder::new()
            .prefix("tamis-")
            .rand_bytes(12)
            .tempdir()
            .unwrap();
        let name = folder
            .path()
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .to_lowercase();
        request(server, "PUT", &name, b"");
        Self {
            server,
            name,
            folder,
        }
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        request(
            self.server,
            "PUT",
            &format!("{}/{key}", self.name),
            bytes.as_ref(),
        );
    }

    /// Makes a file in the working folder, and an object of the same name.
    pub fn put_both(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), &bytes).unwrap();
        self.put(name, bytes);
    }

    /// Copies a file of the working folder to the bucket, and gives its size.
    pub fn put_file(&self, name: &str) -> usize {
        let bytes = fs::read(self.folder.path().join(name)).unwrap();
        self.put(name, &bytes);
        bytes.len()
    }

    /// Whether it has no object, and no upload that was left unfinished.
    pub fn is_empty(&self) -> bool {
        let list = |query| request(self.server, "GET", &format!("{}?{query}", self.name), b"");
        !list("list-type=2").contains("<Key>") && !list("uploads").contains("<UploadId>")
    }

    pub fn proxy(&self, policy: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Proxy {
        Proxy::start(self.server, policy)
    }

    /// A command with these arguments, in which `@` stands for the bucket's URL.
    pub fn command(&self, endpoint: SocketAddr, arguments: &str) -> Command {
        let url = format!("s3://{}/", self.name);
        let arguments = arguments
            .split(' ')
            .map(|word| match word.strip_prefix('@') {
                Some(key) => format!("{url}{key}"),
                None => word.into(),
            });
        let mut command = command_in(self.folder.path(), endpoint);
        command.args(arguments);
        command
    }

    pub fn run_through(&self, proxy: &Proxy, arguments: &str) -> Output {
        self.command(proxy.address, arguments).output().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(self.server, arguments).output().unwrap()
    }

    /// What a command prints. It must succeed.
    pub fn prints(&self, arguments: &str) -> String {
        stdout_of(self.run(arguments))
    }
}

/// The command line in a folder. It knows of no other address than `endpoint`, and has keys, so that
/// it never looks for any.
pub fn command_in(folder: &Path, endpoint: SocketAddr) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tamis"));
    command
        .current_dir(folder)
        .env_clear()
        .env("AWS_ENDPOINT", format!("http://{endpoint}"))
        .env("AWS_ALLOW_HTTP", "true")
        .env("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        .env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    command
}

#[track_caller]
pub fn stdout_of(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a command that must have failed with one error, which holds no key.
#[track_caller]
pub fn error_of(output: Output) -> String {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(1..=3)), "{message}");
    assert_eq!(message.matches("error: ").count(), 1, "{message}");
    assert!(!message.contains("made-up"), "{message}");
    message
}
