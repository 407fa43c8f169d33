//! A timeout, a cancellation or an interrupt ends a run that is blocked on a pipe.
//!
//! In each test the other end of the pipe stays open and idle, so the run cannot end by itself. The
//! tests assert how it ends, and not how soon.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Once, mpsc},
    thread,
    time::{Duration, Instant},
};

use tamis::{CancelToken, Format, Input, Receipt, Scan};

use crate::{Folder, readings};

/// A run that has not ended after this long never will.
const PATIENCE: Duration = Duration::from_secs(60);
/// Time for a run to fill a pipe or to empty it. A test is valid without it, but proves less.
const TIME_TO_BLOCK: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// In any format, so many rows are several times what a pipe holds.
const MANY_ROWS: usize = 50_000;
const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;

/// A run of the command line whose standard streams are pipes that nobody uses.
struct Process {
    child: Child,
    arguments: String,
}

impl Process {
    fn spawn(folder: &Folder, arguments: &str) -> Self {
        let child = folder
            .tamis()
            .args(arguments.split(' '))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            child,
            arguments: arguments.into(),
        }
    }

    /// Writes to standard input, and leaves it open.
    fn feed(&mut self, text: &str) -> io::Result<()> {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
    }

    fn signal(&self, name: &str) {
        thread::sleep(TIME_TO_BLOCK);
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// The exit status and standard error. `Child::wait` would close standard input.
    fn outcome(&mut self) -> (ExitStatus, String) {
        let start = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                let stderr = io::read_to_string(self.child.stderr.take().unwrap());
                return (status, stderr.unwrap());
            }
            assert!(start.elapsed() < PATIENCE, "{} hangs", self.arguments);
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn assert_times_out(mut self) {
        let (status, stderr) = self.outcome();
        assert!(
            status.code() == Some(1) && stderr.contains("timeout"),
            "{}: {status}: {stderr}",
            self.arguments
        );
    }

    /// The signal ends the process, unless the process has files to remove first.
    fn assert_interrupted(mut self) {
        let (status, stderr) = self.outcome();
        let is_cancelled = status.code() == Some(1) && stderr.contains("cancelled");
        assert!(
            is_cancelled || status.signal() == Some(SIGINT),
            "{}: {status}: {stderr}",
            self.arguments
        );
    }
}

/// A test that fails leaves no process behind.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A shell starts background jobs with SIGINT ignored, and their children inherit that. A handler
/// is not inherited, so once this process has one, its children get the default action.
fn stop_ignoring_interrupts() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| ctrlc::set_handler(|| std::process::exit(128 + SIGINT)).unwrap());
}

fn folder_with_many_rows() -> Folder {
    let folder = Folder::new();
    folder.file("a.csv", readings(MANY_ROWS).0);
    folder
}

fn named_pipe(folder: &Folder, name: &str) -> PathBuf {
    let path = folder.path(name);
    assert!(
        Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    path
}

/// Starts a run on its own thread. The result waits for the run to fail, and gives the code.
fn start(
    run: impl FnOnce() -> tamis::Result<Receipt> + Send + 'static,
) -> impl FnOnce() -> &'static str {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(run()).is_ok());
    move || {
        let result = receiver.recv_timeout(PATIENCE).expect("the run hangs");
        result.unwrap_err().code()
    }
}

#[test]
fn a_timeout_ends_a_command_whose_output_is_never_read() {
    let folder = folder_with_many_rows();
    named_pipe(&folder, "unopened");
    let commands = [
        "filter a.csv -j 1",
        "filter a.csv -j 3",
        "filter a.csv --format jsonl",
        "filter a.csv --format parquet",
        "filter a.csv -o /dev/stdout",
        "filter a.csv -o unopened",
        "head a.csv -n 50000",
        "unique a.csv --by n",
        "group a.csv --by site",
    ];
    let processes =
        commands.map(|command| Process::spawn(&folder, &format!("{command} --timeout 2s")));
    for process in processes {
        process.assert_times_out();
    }
}

#[test]
fn a_timeout_ends_a_command_whose_input_is_silent() {
    let folder = Folder::new();
    let mut processes = Vec::new();
    for command in [
        "count - -j 1",
        "count - -j 3",
        "filter - -o out.csv",
        "schema -",
    ] {
        // Nothing, part of a record, and more than the sample that types are inferred from.
        for input in [
            String::new(),
            "n\n1".into(),
            "n\n".to_string() + &"1\n".repeat(9000),
        ] {
            let mut process = Process::spawn(&folder, &format!("{command} --timeout 1s"));
            // On a slow machine, the process may have timed out already.
            let _ = process.feed(&input);
            processes.push(process);
        }
    }
    for process in processes {
        process.assert_times_out();
    }
    assert_eq!(folder.names(), [""; 0]);
}

#[test]
fn an_interrupt_ends_a_command_whose_output_is_never_read() {
    stop_ignoring_interrupts();
    let folder = folder_with_many_rows();
    for command in ["filter a.csv", "group a.csv --by site"] {
        let mut process = Process::spawn(&folder, command);
        let stdout = process.child.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        process.signal("INT");
        process.assert_interrupted();
    }
}

#[test]
fn a_signal_ends_a_command_whose_input_is_silent_and_leaves_no_partial_file() {
    stop_ignoring_interrupts();
    let (csv, _) = readings(MANY_ROWS);
    let folder = Folder::new();
    let older = folder.file("out.csv", "older");
    for signal in ["INT", "KILL"] {
        for command in [
            "count -",
            "filter - -o out.csv --rejects bad.csv",
            "unique - --memory 1MiB --spill-dir . -o out.csv",
            "group - --by site --split parts",
        ] {
            let mut process = Process::spawn(&folder, command);
            // This is more than the pipe holds, so it returns only after the run has begun.
            process.feed(&csv).unwrap();
            process.signal(signal);
            if signal == "INT" {
                process.assert_interrupted();
            } else {
                assert_eq!(process.outcome().0.signal(), Some(SIGKILL));
            }
            assert_eq!(folder.names(), ["out.csv"], "{command}");
            assert_eq!(std::fs::read_to_string(&older).unwrap(), "older");
        }
    }
}

#[test]
fn a_timeout_ends_a_run_whose_input_is_silent() {
    for threads in [1, 3] {
        let (reader, mut writer) = io::pipe().unwrap();
        write!(writer, "n\n{}", "1\n".repeat(9000)).unwrap();
        let scan = Scan::csv(Input::reader(reader), "n: Int64".parse().unwrap())
            .timeout(Duration::from_millis(50))
            .threads(threads);
        let error_code = start(move || scan.write_to(io::sink(), Format::Csv));
        assert_eq!(error_code(), "timeout");
    }
}

#[test]
fn a_token_cancels_a_run_whose_output_is_never_read() {
    let folder = folder_with_many_rows();
    for threads in [1, 3] {
        let pipe = named_pipe(&folder, &format!("pipe-{threads}"));
        let token = CancelToken::new();
        let scan = Scan::open(folder.path("a.csv"))
            .threads(threads)
            .cancel_token(&token);
        let path = pipe.clone();
        let error_code = start(move || scan.write(path, Format::Csv));

        let mut reader = File::open(pipe).unwrap();
        reader.read_exact(&mut [0]).unwrap();
        thread::sleep(TIME_TO_BLOCK);
        token.cancel();
        assert_eq!(error_code(), "cancelled");
    }
}

#[test]
fn a_token_cancels_a_run_whose_input_is_silent() {
    for threads in [1, 3] {
        for input in [String::new(), readings(MANY_ROWS).0] {
            let (reader, mut writer) = io::pipe().unwrap();
            let token = CancelToken::new();
            let scan = Scan::open(Input::reader(reader))
                .threads(threads)
                .cancel_token(&token);
            let error_code = start(move || scan.run());

            writer.write_all(input.as_bytes()).unwrap();
            thread::sleep(TIME_TO_BLOCK);
            token.cancel();
            assert_eq!(error_code(), "cancelled");
        }
    }
}
