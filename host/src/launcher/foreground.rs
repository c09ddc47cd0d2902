//! Runs the agent as if the shell had: it has the terminal, gets the signals, and sets the exit code.

use std::process::ExitCode;

use anyhow::Context as _;
use tokio::process::{Child, Command};

fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    let child = command.spawn();
    child.with_context(|| format!("cannot run {}", command.as_std().get_program().display()))
}

#[cfg(unix)]
pub async fn run(mut command: Command) -> anyhow::Result<ExitCode> {
    use std::os::unix::process::ExitStatusExt as _;

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut quit = signal(SignalKind::quit())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut child = spawn(&mut command)?;
    // Set after the agent starts, so that under `nohup` it still ignores hang-ups.
    let mut hangup = signal(SignalKind::hangup())?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let pid = pid.expect("a child has an id until it is waited for");
    let status = loop {
        let (signal, has_key) = tokio::select! {
            status = child.wait() => break status?,
            _ = interrupt.recv() => (Signal::INT, true),
            _ = quit.recv() => (Signal::QUIT, true),
            _ = terminate.recv() => (Signal::TERM, false),
            _ = hangup.recv() => (Signal::HUP, false),
        };
        // The terminal already sends Ctrl-C to the agent, and agents take a second one as "quit".
        if !(has_key && has_terminal()) {
            let _ = kill_process(pid, signal);
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}

#[cfg(unix)]
fn has_terminal() -> bool {
    std::fs::File::open("/dev/tty").is_ok_and(|terminal| {
        rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp())
    })
}

#[cfg(windows)]
pub async fn run(mut command: Command) -> anyhow::Result<ExitCode> {
    // The console gives these to the agent too.
    let _ignored = (
        tokio::signal::windows::ctrl_c()?,
        tokio::signal::windows::ctrl_break()?,
    );
    let status = spawn(&mut command)?.wait().await?;
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(ExitCode::from(code.unwrap_or(1)))
}
