//! Follows a session's log from a position.
//!
//! A follower reads the store at its own pace. So it sees the runs of every process, and nothing is
//! kept for it.

use std::{collections::VecDeque, time::Duration};

use adk_core::{StoreError, store::Query};
use futures_util::{Stream, stream};
use tokio::{sync::watch, time::sleep};

use super::Session;
use crate::log::{Feed, RunEvent};

const PAGE: usize = 64;

/// The pause between two looks at the store. It doubles while the session is quiet.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Session {
    /// Reads the public events after position `after`, and waits for more without end. While this
    /// agent has a detached run of the session in this process, its deltas come too, from the start
    /// of the reply in progress.
    ///
    /// An error ends the stream. It is [`StoreError::NotFound`] if the session is deleted.
    pub fn follow(
        &self,
        after: u64,
    ) -> impl Stream<Item = Result<RunEvent, StoreError>> + Send + Unpin + use<> {
        let follower = Follower {
            session: self.clone(),
            uid: None,
            after,
            stored: 0,
            ready: VecDeque::new(),
            feed: None,
        };
        Box::pin(stream::try_unfold(follower, |mut follower| async {
            Ok(Some((follower.next().await?, follower)))
        }))
    }
}

struct Follower {
    session: Session,
    /// Tells the session from a later one of its name.
    uid: Option<String>,
    /// The position up to which the log has been read.
    after: u64,
    /// The position up to which it is known to exist.
    stored: u64,
    ready: VecDeque<RunEvent>,
    /// The feed of a run in this process, and how many of its reports have been seen.
    feed: Option<(watch::Receiver<Feed>, u64)>,
}

impl Follower {
    async fn next(&mut self) -> Result<RunEvent, StoreError> {
        let mut pause = Duration::ZERO;
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            if self.after < self.stored {
                self.read_page().await?;
            } else if self.feed.is_some() {
                self.listen().await;
                pause = Duration::ZERO;
            } else {
                if !pause.is_zero() {
                    sleep(pause).await;
                }
                pause = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                self.look().await?;
            }
        }
    }

    async fn read_page(&mut self) -> Result<(), StoreError> {
        let query = Query::public().after(self.after).limit(PAGE);
        let mut page = self.session.store()?.read(self.session.key(), query).await?;
        page.retain(|event| event.seq <= self.stored);
        self.after = page.get(PAGE - 1).map_or(self.stored, |event| event.seq);
        self.ready.extend(page.into_iter().map(RunEvent::Event));
        Ok(())
    }

    async fn look(&mut self) -> Result<(), StoreError> {
        let info = self.session.info().await?;
        if *self.uid.get_or_insert_with(|| info.uid.clone()) != info.uid {
            return Err(StoreError::NotFound(info.key));
        }
        self.feed = self.session.agent.detached.feed(&info.key, &info.uid).map(|feed| (feed, 0));
        if self.feed.is_none() {
            self.stored = info.events;
        }
        Ok(())
    }

    /// Takes what the feed has, or waits for more. Its reports belong right after its position.
    async fn listen(&mut self) {
        let Some((receiver, seen)) = &mut self.feed else { return };
        let is_over = {
            let feed = receiver.borrow_and_update();
            self.stored = feed.position;
            if feed.position == self.after {
                self.ready.extend(feed.take(seen));
            }
            feed.is_over
        };
        let has_news = self.after < self.stored || !self.ready.is_empty();
        if !has_news && (is_over || receiver.changed().await.is_err()) {
            self.feed = None;
        }
    }
}
