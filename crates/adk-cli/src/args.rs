//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::{
    answers::Answers, config::Flags, eval::Eval, mcp::Mcp, serve::Serve, sessions::Sessions,
};

const EXAMPLES: &str = "\
Examples:
  adk run \"What is the 30th Fibonacci number?\"
  adk chat --model openai:gpt-5.6-sol
  adk chat --base-url http://127.0.0.1:8080/v1
  adk chat --continue
  adk run --session notes - < question.txt
  adk run --file sales.csv --out . \"Total the revenue by month, as totals.csv\"
  adk chat --mcp-config .vscode/mcp.json
  adk resume --session notes --approve all
  adk sessions show notes

Exit status:
  0 completed, 1 failed or uncertain, 2 bad usage or configuration,
  3 waiting, 130 cancelled";

/// Runs an agent whose actions survive any interruption.
#[derive(Debug, Parser)]
#[command(name = "adk", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) flags: Flags,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run one turn
    #[command(after_help = "Examples:\n  adk run \"What is 17 to the power of 9?\"\n  \
                            git diff | adk run --session review -")]
    Run(Run),
    /// Have a conversation
    #[command(after_help = "Examples:\n  adk chat --session notes\n  adk chat --continue")]
    Chat(Attached),
    /// Continue a turn that waits or was interrupted
    #[command(after_help = "Examples:\n  adk resume --session notes --approve all\n  \
                            adk resume --session notes --deny c4k2m9x0q --reason \"Ask first\"\n  \
                            adk resume --session notes --settle c4k2m9x0q=not-happened")]
    Resume(Resume),
    /// Read, search, move and delete stored sessions
    #[command(subcommand)]
    Sessions(Sessions),
    /// Try the agent on a suite of cases, with frozen tool results
    #[command(after_help = "Example:\n  adk eval suite.toml --repetitions 5")]
    Eval(Eval),
    /// Serve the agent over HTTP, with an inspector page
    #[command(after_help = "Examples:\n  adk serve\n  \
                            adk serve --listen 0.0.0.0:8000 --token-file tokens.txt")]
    Serve(Serve),
    /// Log in to an MCP server, or out
    #[command(subcommand)]
    Mcp(Mcp),
    /// Check the configuration, the model, the store and the tools
    Doctor,
    /// Write a commented configuration file, with the flags that are given
    #[command(after_help = "Example:\n  adk init --model ollama:qwen3 --mount ~/reports")]
    Init {
        /// Where to write it [default: the file that adk reads]
        file: Option<PathBuf>,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(adk completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// What to ask. A first or last - stands for standard input
    #[arg(required = true)]
    pub(crate) prompt: Vec<String>,
    /// An idempotency key: the same command again resumes or reports this turn
    #[arg(long)]
    pub(crate) key: Option<String>,
    /// Run this workflow of the configuration on the prompt, in place of asking the model
    #[arg(long, value_name = "NAME")]
    pub(crate) workflow: Option<String>,
    /// Leave a turn that waits to go on waiting, as agent.keep_waiting does
    #[arg(long)]
    pub(crate) keep_waiting: bool,
    /// Stay while the turn sleeps, and go on when it wakes
    #[arg(long)]
    pub(crate) wait: bool,
    #[command(flatten)]
    pub(crate) attached: Attached,
}

#[derive(Debug, Args)]
pub(crate) struct Attached {
    /// Attach a file of up to 1 GiB; give it once for each
    #[arg(long = "file", short = 'f', value_name = "PATH")]
    pub(crate) files: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    pub(crate) answers: Answers,
    /// Stay while the turn sleeps, and go on when it wakes
    #[arg(long)]
    pub(crate) wait: bool,
}
