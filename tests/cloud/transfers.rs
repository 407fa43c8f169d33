//! Slow, silent and unusual servers, each written for one test. They need no S3 server.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    process::Output,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use crate::{
    bucket::{command_in, error_of, stdout_of},
    proxy::Request,
};

/// A step of a slow transfer. Thirty of them outlast the idle time.
const PAUSE: Duration = Duration::from_millis(100);
const IDLE_SECONDS: &str = "2";

type Connection = BufReader<TcpStream>;

/// Starts a server that gives each request to `answer`, with its body still unread.
fn serve(
    answer: impl Fn(&Request, &mut Connection) -> io::Result<()> + Send + Sync + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for (number, client) in listener.incoming().flatten().enumerate() {
            let answer = answer.clone();
            thread::spawn(move || {
                let mut connection = BufReader::new(client);
                let mut head = String::new();
                while connection.read_line(&mut head)? > "\r\n".len() {}
                let request = Request {
                    number,
                    head,
                    reply_bytes: 0,
                };
                answer(&request, &mut connection)
            });
        }
    });
    address
}

fn send_head(connection: &mut Connection, status: &str, headers: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\n{headers}\r\n\r\n");
    connection.get_mut().write_all(head.as_bytes())
}

fn send_chunk(connection: &mut Connection, chunk: &str) -> io::Result<()> {
    write!(connection.get_mut(), "{:x}\r\n{chunk}\r\n", chunk.len())
}

fn send_one_row(connection: &mut Connection) -> io::Result<()> {
    send_head(connection, "200 OK", "Content-Length: 4")?;
    connection.get_mut().write_all(b"n\n1\n")
}

/// Runs a command in a folder whose `a.csv` has this text.
fn run(server: SocketAddr, arguments: &str, text: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), text).unwrap();
    let mut command = command_in(folder.path(), server);
    command
        .args(arguments.split(' '))
        .env("TAMIS_ALLOW_HTTP", "true")
        .env("TAMIS_IDLE_TIMEOUT", IDLE_SECONDS);
    command.output().unwrap()
}

fn count(server: SocketAddr) -> Output {
    run(server, &format!("count http://{server}/a.csv"), "")
}

#[test]
fn a_steady_download_in_chunks_may_outlast_the_idle_time() {
    let server = serve(|_, connection| {
        send_head(connection, "200 OK", "Transfer-Encoding: chunked")?;
        send_chunk(connection, "n\n")?;
        for _ in 0..30 {
            thread::sleep(PAUSE);
            send_chunk(connection, "1\n")?;
        }
        send_chunk(connection, "")
    });
    assert_eq!(stdout_of(count(server)), "30\n");
}

#[test]
fn a_range_may_come_in_chunks() {
    let server = serve(|_, connection| {
        let headers = "Transfer-Encoding: chunked\r\nContent-Range: bytes 0-5/6";
        send_head(connection, "206 Partial Content", headers)?;
        for chunk in ["n\n1", "\n2\n", ""] {
            send_chunk(connection, chunk)?;
        }
        Ok(())
    });
    assert_eq!(stdout_of(count(server)), "2\n");
}

#[test]
fn a_file_without_a_version_is_fetched_in_one_request() {
    // The file changes after each request, and only its size could show that.
    let server = serve(|request, connection| {
        let text = format!(
            "n\n{}",
            format!("{}\n", request.number % 10).repeat(500_000)
        );
        let Some(range) = request.header("range") else {
            send_head(
                connection,
                "200 OK",
                &format!("Content-Length: {}", text.len()),
            )?;
            return connection.get_mut().write_all(text.as_bytes());
        };
        let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
        let first: usize = first.parse().unwrap();
        let last = last.parse::<usize>().unwrap().min(text.len() - 1);
        let part = &text[first..=last];
        let range = format!("Content-Range: bytes {first}-{last}/{}", text.len());
        let headers = format!("{range}\r\nContent-Length: {}", part.len());
        send_head(connection, "206 Partial Content", &headers)?;
        connection.get_mut().write_all(part.as_bytes())
    });
    let arguments = format!("aggregate http://{server}/a.csv --agg count_distinct(n) --memory 8MB");
    assert!(stdout_of(run(server, &arguments, "")).ends_with("\n1\n"));
}

#[test]
fn a_reply_that_may_be_cut_short_is_not_taken_for_the_whole_file() {
    for (headers, goes_silent, expected) in [
        ("Transfer-Encoding: chunked\r\nETag: \"1\"", false, "cut"),
        ("Transfer-Encoding: chunked", true, "in time"),
        ("Server: without a length", false, "understood"),
    ] {
        let server = serve(move |_, connection| {
            send_head(connection, "200 OK", headers)?;
            send_chunk(connection, "n\n1\n")?;
            if goes_silent {
                io::copy(connection, &mut io::sink())?;
            }
            Ok(())
        });
        let message = error_of(count(server));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_silent_upload_is_tried_again_and_a_steady_one_may_outlast_the_idle_time() {
    let text = format!("note\n{}", format!("{}\n", "x".repeat(999)).repeat(8000));
    let len = text.len();
    let received = Arc::new(AtomicUsize::new(0));
    let total = received.clone();
    let server = serve(move |request, connection| {
        if request.number == 0 {
            return io::copy(connection, &mut io::sink()).map(drop);
        }
        // The system may hold the second half in its buffers, where the client cannot see it move.
        let mut body = connection.take(len as u64);
        for _ in 0..30 {
            thread::sleep(PAUSE);
            io::copy(&mut (&mut body).take(len as u64 / 60), &mut io::sink())?;
        }
        io::copy(&mut body, &mut io::sink())?;
        total.fetch_add(len - body.limit() as usize, Relaxed);
        send_head(connection, "200 OK", "ETag: \"1\"\r\nContent-Length: 0")
    });
    stdout_of(run(server, "filter a.csv -o s3://bucket/b.csv", &text));
    assert_eq!(received.load(Relaxed), len);
}

#[test]
fn a_password_goes_to_its_own_server_and_nowhere_else() {
    let elsewhere = serve(
        |request, connection| match request.header("authorization") {
            None => send_one_row(connection),
            Some(_) => send_head(connection, "400 Bad Request", "Content-Length: 0"),
        },
    );
    let server = serve(move |request, connection| {
        // This is `me:made-up@1` in Base64.
        if request.header("authorization") != Some("Basic bWU6bWFkZS11cEAx") {
            send_head(connection, "401 Unauthorized", "Content-Length: 0")
        } else if request.head.contains("moved.csv") {
            let headers = format!("Location: http://{elsewhere}/a.csv\r\nContent-Length: 0");
            send_head(connection, "302 Found", &headers)
        } else {
            send_one_row(connection)
        }
    });
    let count = |password: &str, name: &str| {
        let url = format!("http://me:{password}@{server}/{name}");
        run(server, &format!("count {url}"), "")
    };
    assert_eq!(stdout_of(count("made-up%401", "a.csv")), "1\n");
    assert_eq!(stdout_of(count("made-up%401", "moved.csv")), "1\n");
    assert!(error_of(count("made-up", "a.csv")).contains("401"));
}
