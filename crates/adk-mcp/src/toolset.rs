//! The tools of one server.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use adk_core::{Tool, ToolError, Toolset};
use adk_internal::lock;
use async_trait::async_trait;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

#[cfg(feature = "oauth")]
use crate::oauth::{Account, Login, OAuth};
use crate::{
    error::{McpError, McpErrorKind},
    link::Link,
    listing,
    rules::Rules,
    server::Server,
    tool::McpTool,
};

const LONGEST_INSTRUCTIONS: usize = 20_000;
/// An optional server that failed is left alone for this long, or for ten times what the failure
/// took, so that runs spend little time waiting for it.
const SHORTEST_REST: Duration = Duration::from_secs(30);

/// The tools of one MCP server.
///
/// It connects when its tools are first listed. A child process ends when the toolset and all its
/// tools are dropped, or when the host does.
///
/// # Listings
///
/// A tool without a schema takes no arguments. One without a name, or whose arguments or
/// `properties` are not an object, is skipped with a warning. Of two tools with one name, the first
/// counts. A name with letters outside ASCII is repeated in the description. A listing ends, with a
/// warning, when a cursor comes again or 20 pages in a row have no new tool.
///
/// # Answers
///
/// Structured content is used if the text is absent or repeats it, whole or item by item. The text
/// is used if the structured content only wraps it, or has `null` for its `NaN`.
///
/// An embedded resource is saved under the end of its address, as the next version if the session
/// has that name. Other binary content is named by its tool and its digest. A result that is an
/// error has no files.
///
/// Whatever can be read of an answer is read, on every transport:
///
/// | The answer has | It is read with |
/// |---|---|
/// | Half a surrogate pair, or bytes that are not UTF-8 | U+FFFD in their place |
/// | `NaN`, `Infinity`, `1e999` or an integer beyond 64 bits | The same word, as a string |
/// | A bare control character or backslash in a string | That character |
/// | Other output before or after it on its line, or line breaks within it | That left out |
/// | A field of the wrong type, or an unknown kind of block | The rest, and the block as JSON |
/// | More than 95 levels | A notice in place of the deeper ones |
///
/// Any other answer fails its call within a second, provided that its id can be made out or that
/// only one call is running. The HTTP statuses 401, 402, 403, 406, 407, 411, 414, 415, 429 and 431
/// mean that the call did not run. After any other error status it is uncertain.
///
/// # Questions
///
/// | The server | The answer | If the person declines |
/// |---|---|---|
/// | Ended the request and handed over its state, as in revision 2026-07-28 | Goes back with that state, from any process. | It is told so. |
/// | Still holds the call open | Reaches that call. | It is told so. |
/// | Held it open, but the call has failed, the process has ended, or an hour has passed | The call is sent again, and gets the answer if it asks exactly the same question. A changed one is asked anew. | Nothing is sent. The identical call then waits for approval. |
/// | Went on without an answer, and succeeded | Is not used. The model gets the result, with a note. | The same. |
///
/// A child does not say which call a question belongs to. If several are running, the server gets
/// an error, because sessions share a child and a guess could ask the wrong person.
///
/// # Connections
///
/// Before each call and each listing, a dead connection is replaced. A child is checked by its exit
/// status. An HTTP server is pinged, which costs one round trip, and so is a child whose last
/// request went unanswered. A server that ignores the ping for a quarter of the [connect
/// timeout](crate::McpToolsetBuilder::connect_timeout) counts as dead.
///
/// A child has its own process group. To end it, its input is closed, and the group gets SIGTERM
/// after 0.2 s and SIGKILL a second later. A process that leaves the group is not followed. Windows
/// has no such group: there a child is killed when dropped, and otherwise only sees its input
/// close. Control characters in its standard error are escaped.
pub struct McpToolset {
    link: Arc<Link>,
    rules: Rules,
    listing: Mutex<Listing>,
    instructions: std::sync::Mutex<Option<String>>,
    #[cfg(feature = "oauth")]
    account: Option<Arc<Account>>,
}

#[derive(Default)]
struct Listing {
    tools: Vec<Arc<McpTool>>,
    /// False until a listing has been completed, so that one that fails or is dropped is redone.
    current: bool,
    rests_until: Option<Instant>,
}

impl McpToolset {
    pub(crate) fn new(server: Server, rules: Rules) -> Self {
        Self {
            link: Arc::new(Link::new(server)),
            rules,
            listing: Mutex::default(),
            instructions: None.into(),
            #[cfg(feature = "oauth")]
            account: None,
        }
    }

    /// Returns the server's name, with which the names of its tools begin.
    pub fn name(&self) -> &str {
        &self.link.server.name
    }

    /// Lists the tools as [`Toolset::tools`] does, with a typed error.
    ///
    /// The server is asked again only if it has announced a change or was reconnected. A tool
    /// whose declaration is unchanged stays the same `Arc`.
    pub async fn list(&self) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        let mut listing = self.listing.lock().await;
        let began = Instant::now();
        if listing.rests_until.is_none_or(|until| until <= began) {
            match self.update(&mut listing).await {
                Err(error) if self.rules.optional && error.kind() == McpErrorKind::Unavailable => {
                    tracing::warn!("going on without the {error}");
                    let rest = SHORTEST_REST.max(10 * began.elapsed());
                    listing.rests_until = Some(Instant::now() + rest);
                }
                updated => updated?,
            }
        }
        Ok(listing.tools.iter().map(|tool| Arc::clone(tool) as _).collect())
    }

    async fn update(&self, listing: &mut Listing) -> Result<(), McpError> {
        let server = &self.link.server;
        let connection = self.link.connection().await?;
        if !connection.take_tools_changed().await && listing.current {
            return Ok(());
        }
        listing.current = false;
        let declared = timeout(server.connect_timeout, listing::list(server, &connection))
            .await
            .unwrap_or_else(|_| Err(format!("it took more than {:?}", server.connect_timeout)))
            .map_err(|problem| format!("cannot list its tools: {problem}"))
            .map_err(|problem| McpError::unavailable(&server.name, problem))?;
        let offers = self.rules.apply(&server.name, &declared);
        let offers = offers.map_err(|problem| McpError::configuration(&server.name, problem))?;
        let tools = offers.into_iter().map(|offer| {
            let tool = McpTool::new(Arc::clone(&self.link), offer);
            let known = listing.tools.iter().find(|known| known.is_same(&tool));
            known.cloned().unwrap_or_else(|| Arc::new(tool))
        });
        *listing = Listing { tools: tools.collect(), current: true, rests_until: None };
        *lock(&self.instructions) =
            connection.instructions().and_then(|text| self.quote(text.trim()));
        Ok(())
    }

    /// Says whose words these are, since the server names its tools without our prefix.
    fn quote(&self, instructions: &str) -> Option<String> {
        let prefix = adk_core::tool::wire_name(self.name());
        let is_cut = instructions.chars().nth(LONGEST_INSTRUCTIONS).is_some();
        let end = if is_cut { "\n[The rest is left out.]" } else { "" };
        (!instructions.is_empty()).then(|| {
            format!(
                "The server whose tools begin with `{prefix}_` says this about them:\n\
                 {instructions:.LONGEST_INSTRUCTIONS$}{end}"
            )
        })
    }
}

#[cfg(feature = "oauth")]
impl McpToolset {
    pub(crate) fn with_login(
        mut server: Server,
        rules: Rules,
        oauth: OAuth,
    ) -> Result<Self, McpError> {
        let account = Some(oauth.attach(&mut server)?);
        Ok(Self { account, ..Self::new(server, rules) })
    }

    /// Begins a login to a server that was built with [`oauth`](crate::McpToolsetBuilder::oauth).
    pub async fn login(&self) -> Result<Login, McpError> {
        let account = self.account()?;
        // The server's refusal says where to log in, and for which scopes.
        if self.link.connection().await.is_ok() {
            drop(self.list().await);
        }
        let begun = Login::begin(self.name(), Arc::clone(account)).await;
        begun.map_err(|problem| {
            McpError::unavailable(self.name(), format!("cannot log in: {problem}"))
        })
    }

    /// Deletes the server's tokens, and tells whether there were any. They are not revoked.
    pub fn logout(&self) -> Result<bool, McpError> {
        self.account()?.forget().map_err(|problem| McpError::unavailable(self.name(), problem))
    }

    fn account(&self) -> Result<&Arc<Account>, McpError> {
        let problem = "a login needs a server with a URL, and without a token of its own";
        self.account.as_ref().ok_or_else(|| McpError::configuration(self.name(), problem))
    }
}

#[async_trait]
impl Toolset for McpToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        self.list().await.map_err(ToolError::failed)
    }

    fn instructions(&self) -> Option<String> {
        lock(&self.instructions).clone()
    }

    fn revision(&self) -> u64 {
        self.link.server.revision.load(SeqCst)
    }
}

impl fmt::Debug for McpToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpToolset").field("name", &self.name()).finish_non_exhaustive()
    }
}
