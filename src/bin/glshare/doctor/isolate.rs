//! Runs each probe in a child process, so that a driver that crashes, hangs or prints cannot take doctor with it.

use std::io::Read;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use super::probe::Question;

const DEADLINE: Duration = Duration::from_secs(30);
/// The prefix that tells the child's answer from whatever else the drivers print.
const MARK: &str = "glshare-answer ";

/// Asks a child process the question, and returns its answer or the reason why there is none.
pub fn ask<T: DeserializeOwned>(question: &Question) -> Result<T, String> {
    ask_child(question).map_err(|error| format!("{error:#}"))
}

fn ask_child<T: DeserializeOwned>(question: &Question) -> Result<T> {
    let (mut reader, writer) = std::io::pipe()?;
    let mut child = Command::new(std::env::current_exe()?)
        .args(["probe", &serde_json::to_string(question)?])
        .env_remove("GLSHARE_ROUTE")
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::null())
        .stderr(writer.try_clone()?)
        .stdout(writer)
        .spawn()
        .context("cannot start a child process to test the driver in")?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = Vec::new();
        _ = reader.read_to_end(&mut output);
        _ = sender.send(output);
    });
    let Ok(output) = receiver.recv_timeout(DEADLINE) else {
        // The child is not waited for, because a process that is stuck inside a driver may never end.
        _ = child.kill();
        bail!(
            "the driver gave no answer in {} s: see the kernel's log, and reboot if it names the GPU",
            DEADLINE.as_secs()
        );
    };
    let (status, output) = (child.wait()?, String::from_utf8_lossy(&output));
    let Some(answer) = output.lines().find_map(|line| line.strip_prefix(MARK)) else {
        let last_words = output.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("note:"));
        let last_words = last_words.map_or(String::new(), |line| format!(" after \"{}\"", line.trim()));
        bail!("the driver crashed the process ({status}){last_words}: install the driver again");
    };
    serde_json::from_str::<Result<T, String>>(answer)?.map_err(|reason| anyhow!(reason))
}

/// Runs in the child process: answers the question and prints the answer.
pub fn answer(question: &str) -> Result<ExitCode> {
    let answer = serde_json::from_str::<Question>(question)?.answer().map_err(|error| format!("{error:#}"));
    println!("\n{MARK}{}", serde_json::to_string(&answer)?);
    Ok(ExitCode::SUCCESS)
}
