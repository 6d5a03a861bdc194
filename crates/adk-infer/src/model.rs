//! The `Model` seam: it moves each request to a thread, and stops that thread when dropped.

use std::{fmt, sync::Arc};

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, Counting, ModelEvent, ModelStream},
};
use futures_util::{StreamExt, stream};
use tokio::sync::{OnceCell, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{EmbeddedModelBuilder, Result, builder::Options, chat::Chat, load, progress::Caller};

/// A language model that runs on this machine's processor. Clones share the weights and the prompt
/// cache, and their requests take turns.
///
/// - Sampling is greedy unless a temperature is set. `top_p`, `seed` and `stop` apply.
/// - Decoding is constrained, so each call names an offered tool and has a JSON object for
///   arguments. A required call is enforced, and a response that is cut short has no calls.
/// - The names of control tokens are ordinary text in instructions, messages, tools and results.
/// - Input tokens are counted exactly. A request reads only what follows the prefix that it shares
///   with the one before.
/// - Dropping the stream stops the work within one layer.
/// - Traces name its provider `adk`.
///
/// On x86-64, eight-bit products use an AVX2 kernel in this crate, chosen at run time, because
/// candle's is scalar unless the whole program is compiled for AVX2. Other processors use candle's.
#[derive(Clone)]
pub struct EmbeddedModel {
    options: Arc<Options>,
    chat: Arc<OnceCell<Arc<Chat>>>,
}

impl EmbeddedModel {
    /// Starts from the default model and the environment's cache.
    pub fn builder() -> EmbeddedModelBuilder {
        EmbeddedModelBuilder::default()
    }

    pub(crate) fn new(options: Options) -> Self {
        Self { options: Arc::new(options), chat: Arc::default() }
    }

    /// Tells whether the model's files are on this machine, so that it needs no network.
    pub fn is_downloaded(&self) -> bool {
        load::is_downloaded(&self.options)
    }

    /// Downloads, quantises and loads the model, as far as that is still to do.
    ///
    /// The first request does this by itself; call it earlier to keep the wait out of a turn's
    /// deadline. Dropping the future stops the work, and a download resumes at the next attempt.
    pub async fn prepare(&self) -> Result<(), ModelError> {
        self.chat().await.map(drop)
    }

    async fn chat(&self) -> Result<Arc<Chat>> {
        let options = self.options.clone();
        let load = || self.on_thread(move |caller| load::load(&options, caller).map(Arc::new));
        self.chat.get_or_try_init(load).await.cloned()
    }

    /// Runs `work` on a thread of its own. A runtime's blocking pool would not do, because the
    /// runtime cannot shut down while one of those threads is busy.
    async fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let gone = CancellationToken::new();
        let _stop_on_drop = gone.clone().drop_guard();
        let caller = Caller { progress: self.options.progress.clone(), gone };
        let (sender, receiver) = oneshot::channel();
        std::thread::Builder::new()
            .name("adk-infer".into())
            .spawn(move || drop(sender.send(work(&caller))))
            .map_err(|error| ModelError::Config(format!("cannot start a thread: {error}")))?;
        receiver.await.map_err(|_| ModelError::Protocol("the embedded model panicked".into()))?
    }
}

#[async_trait]
impl Model for EmbeddedModel {
    fn name(&self) -> &str {
        &self.options.name
    }

    fn provider(&self) -> Option<&str> {
        Some("adk")
    }

    fn accepts(&self, _: &str) -> bool {
        false
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let model = self.clone();
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let events = sender.clone();
        let respond = async move {
            let chat = model.chat().await?;
            let mut cache = chat.cache().await;
            let emit = move |delta| drop(events.send(Ok(ModelEvent::Delta(delta))));
            model.on_thread(move |caller| chat.respond(&request, &mut cache, caller, emit)).await
        };
        // The result goes through the same channel, so that it cannot overtake a delta.
        let work = async move { drop(sender.send(respond.await.map(ModelEvent::Done))) };
        let work = stream::once(work).filter_map(|()| std::future::ready(None));
        stream::select(work, stream::poll_fn(move |cx| receiver.poll_recv(cx))).boxed()
    }

    async fn admission(&self) -> Result<Admission> {
        Ok(Admission::new(Counting::Counted, Some(self.chat().await?.input_limit() as u64)))
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64> {
        let (chat, request) = (self.chat().await?, request.clone());
        self.on_thread(move |_| Ok(chat.prompt(&request)?.len() as u64)).await
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize> {
        let labels: Vec<String> = labels.iter().map(|&label| label.into()).collect();
        let chat = self.chat().await?;
        let mut cache = chat.cache().await;
        self.on_thread(move |caller| chat.choose(&request, &labels, &mut cache, caller)).await
    }
}

impl fmt::Debug for EmbeddedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddedModel").field("name", &self.name()).finish_non_exhaustive()
    }
}
