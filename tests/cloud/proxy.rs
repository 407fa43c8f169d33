//! A proxy on loopback that records requests, and makes some of them fail.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

/// What becomes of a request.
pub enum Action {
    Pass,
    /// It is answered with this status and body, and the server never sees it.
    Reply(u16, String),
    /// Its connection is reset.
    Reset,
    /// Only half of the body of its reply is sent.
    ShortBody,
    Delay(Duration),
    /// It is passed on without this header, as to a server that does not know that.
    Without(&'static str),
}

/// A request that has come.
#[derive(Clone)]
pub struct Request {
    /// The number of those before it.
    pub number: usize,
    /// Its first line and its headers.
    pub head: String,
    /// The size of the server's reply.
    pub reply_bytes: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        let (_, value) = headers.find(|(own, _)| own.eq_ignore_ascii_case(name))?;
        Some(value)
    }
}

type Policy = dyn Fn(&Request) -> Action + Send + Sync;

pub struct Proxy {
    pub address: SocketAddr,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Proxy {
    pub fn start(
        server: SocketAddr,
        policy: impl Fn(&Request) -> Action + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            log: Arc::default(),
        };
        let log = proxy.log.clone();
        let policy: Arc<Policy> = Arc::new(policy);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let log = log.clone();
                let policy = policy.clone();
                // A client may hang up at any time.
                thread::spawn(move || serve(client, server, &*policy, &log).is_ok());
            }
        });
        proxy
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }

    pub fn reply_bytes(&self) -> usize {
        self.requests()
            .iter()
            .map(|request| request.reply_bytes)
            .sum()
    }
}

/// The length of the head of a message, if all of that is there.
pub fn head_len(message: &[u8]) -> Option<usize> {
    Some(message.windows(4).position(|end| end == b"\r\n\r\n")? + 4)
}

/// Sends one request, and gives the whole reply.
pub fn exchange(server: SocketAddr, head: &str, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(server)?;
    stream.write_all(format!("{}\r\nConnection: close\r\n\r\n", head.trim_end()).as_bytes())?;
    stream.write_all(body)?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply)?;
    Ok(reply)
}

/// Serves the one request of a connection.
fn serve(
    mut client: TcpStream,
    server: SocketAddr,
    policy: &Policy,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let mut start = [0; 8192];
    let len = loop {
        match client.peek(&mut start)? {
            0 => return Ok(()),
            len if head_len(&start[..len]).is_some() => break head_len(&start).unwrap(),
            _ => thread::sleep(Duration::from_millis(1)),
        }
    };
    let mut requests = log.lock().unwrap();
    let request = Request {
        number: requests.len(),
        head: String::from_utf8_lossy(&start[..len]).into(),
        reply_bytes: 0,
    };
    requests.push(request.clone());
    drop(requests);
    let action = policy(&request);
    if let Action::Reset = action {
        // Closing a socket that has unread bytes resets it.
        return Ok(());
    }
    let body_len = request
        .header("content-length")
        .map_or(0, |len| len.parse().unwrap());
    let mut message = vec![0; len + body_len];
    client.read_exact(&mut message)?;
    let mut lines: Vec<&str> = request.head.lines().collect();
    match &action {
        Action::Reply(status, body) => {
            let len = body.len();
            let headers = format!("Content-Length: {len}\r\nConnection: close");
            return write!(
                client,
                "HTTP/1.1 {status} Injected\r\n{headers}\r\n\r\n{body}"
            );
        }
        Action::Delay(time) => thread::sleep(*time),
        Action::Without(header) => lines.retain(|line| !line.starts_with(header)),
        _ => {}
    }
    let mut reply = exchange(server, &lines.join("\r\n"), &message[len..])?;
    log.lock().unwrap()[request.number].reply_bytes = reply.len();
    if let Action::ShortBody = action {
        reply.truncate(head_len(&reply).unwrap().midpoint(reply.len()));
    }
    client.write_all(&reply)
}
