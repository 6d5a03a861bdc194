//! The command line.

use std::{num::NonZeroU32, path::PathBuf};

use clap::{Args, Parser, Subcommand, builder::FalseyValueParser};

use crate::{
    answers::Answers,
    config::{Client, Executor},
    list, prune, search,
    serve::Serve,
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
    pub(crate) shared: Shared,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Shared {
    /// The configuration file [default: adk/config.toml in your configuration folder]
    #[arg(long, global = true, env = "ADK_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// MCP servers, from the JSON of Claude Desktop, Cursor or VS Code; give it once for each file
    #[arg(long, global = true, env = "ADK_MCP_CONFIG", value_name = "FILE")]
    pub(crate) mcp_config: Vec<PathBuf>,
    /// What the agent is told before each conversation
    #[arg(long, global = true, env = "ADK_INSTRUCTION", value_name = "TEXT")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    pub(crate) instruction: Option<String>,
    /// A file, such as AGENTS.md, whose text is added to the agent's instruction
    #[arg(long, global = true, env = "ADK_INSTRUCTION_FILE", value_name = "FILE")]
    pub(crate) instruction_file: Option<PathBuf>,
    /// The model server, which for chat completions ends in /v1
    #[arg(long, global = true, env = "ADK_BASE_URL", hide_env_values = true, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// The model's name on that server. With no client and no URL, CLIENT:NAME gives both
    #[arg(long, global = true, env = "ADK_MODEL", value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// How to reach the model [default: local with a URL, and otherwise embedded]
    #[arg(long, global = true, env = "ADK_CLIENT")]
    pub(crate) client: Option<Client>,
    /// The sampling temperature, from 0 to 2
    #[arg(long, global = true, env = "ADK_TEMPERATURE", value_name = "T")]
    #[arg(allow_negative_numbers = true)]
    pub(crate) temperature: Option<f64>,
    /// What runs the model's code [default: monty]
    #[arg(long, global = true, env = "ADK_EXECUTOR", value_name = "KIND")]
    pub(crate) executor: Option<Executor>,
    /// Let code read a folder, as /NAME or at PATH:/PLACE; with :rw it may write there too
    #[arg(long = "mount", global = true, env = "ADK_MOUNT", value_name = "PATH[:rw]")]
    pub(crate) mounts: Vec<String>,
    /// A JSON Schema: the result matches it, and is printed as JSON
    #[arg(long, global = true, env = "ADK_SCHEMA", value_name = "FILE")]
    pub(crate) schema: Option<PathBuf>,
    /// The most model steps in one turn [default: 24]
    #[arg(long, global = true, env = "ADK_MAX_STEPS", value_name = "N")]
    pub(crate) max_steps: Option<NonZeroU32>,
    /// A SQLite file or a postgres:// URL [default: adk/sessions.sqlite3 in your data folder]
    #[arg(long, global = true, env = "ADK_DB", hide_env_values = true, value_name = "PATH_OR_URL")]
    pub(crate) db: Option<String>,
    /// The session, which is made if it is new [default: a fresh one]
    #[arg(long, global = true, env = "ADK_SESSION", value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Use the latest session of the app and the user
    #[arg(long = "continue", short, global = true)]
    pub(crate) continues: bool,
    /// The session's application [default: the agent's name]
    #[arg(long, global = true, env = "ADK_APP")]
    pub(crate) app: Option<String>,
    /// The session's user [default: local]
    #[arg(long, global = true, env = "ADK_USER")]
    pub(crate) user: Option<String>,
    /// Where to save the files that a turn makes [default: adk/files/SESSION in your data folder]
    #[arg(long, global = true, env = "ADK_OUT", value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Let a saved file replace one of the same name, rather than get a number
    #[arg(long, global = true)]
    pub(crate) overwrite: bool,
    /// Print JSON, one object a line
    #[arg(long, global = true, env = "ADK_JSON", value_parser = FalseyValueParser::new())]
    pub(crate) json: bool,
    /// Say more about what happens; twice for debugging
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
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
    Mcp(crate::mcp::Mcp),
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

#[derive(Debug, Subcommand)]
pub(crate) enum Sessions {
    /// List sessions of every app and user, unless --app or --user is given
    List(list::Options),
    /// Print a session's turns
    Show { id: Option<String> },
    /// Find what was said, in every app and user unless --app, --user or --session is given
    #[command(after_help = "Example:\n  adk sessions search invoice for March --limit 3")]
    Search(search::Options),
    /// Make a new session from the first turns of one, and print its id
    #[command(after_help = "Examples:\n  adk sessions fork notes --at 3\n  \
                            adk sessions fork notes --at 3 --to second-try")]
    Fork {
        id: Option<String>,
        /// The last turn to keep, as `show` numbers them [default: all of them]
        #[arg(long, value_name = "TURN")]
        at: Option<u64>,
        /// The new session's id [default: a random one]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
    },
    /// List a session's files, or save them
    #[command(after_help = "Examples:\n  adk sessions files notes --out .\n  \
                            adk sessions files notes chart.png --file-version 0")]
    Files(Files),
    /// Print a whole session as JSON lines, files and Python state included
    #[command(after_help = "Example:\n  adk sessions export notes > notes.jsonl")]
    Export {
        id: Option<String>,
        /// Export every session that `list` would show
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
    /// Add the sessions of an export, or of a google-adk SQLite database
    Import { file: PathBuf },
    /// Delete a session for good
    Delete { id: Option<String> },
    /// Delete old sessions for good, except those in which a doubt or a pause is open
    #[command(after_help = "Example:\n  adk sessions prune --older-than 90d --dry-run")]
    Prune(prune::Options),
}

#[derive(Debug, Args)]
pub(crate) struct Files {
    pub(crate) id: Option<String>,
    /// The files to save [default: with --out, all of them]
    pub(crate) names: Vec<String>,
    /// Save this version, counted from 0 [default: the latest]
    #[arg(long, value_name = "N", requires = "names")]
    pub(crate) file_version: Option<u64>,
}

#[derive(Debug, Args)]
pub(crate) struct Eval {
    /// A TOML or JSON file of cases
    pub(crate) suite: PathBuf,
    /// How often to run each case [default: what the suite says, or 1]
    #[arg(long, value_name = "N")]
    pub(crate) repetitions: Option<u32>,
}
