//! Three replicas, of which one after another is killed and replaced.

use std::{cell::RefCell, time::Duration};

use adk_internal::now_ms;
use adk_tests::serving::Replica;
use serde_json::Value;
use tokio::{
    process::Command,
    sync::{RwLock, RwLockReadGuard},
    time::sleep,
};

use crate::Checked;

const REPLICAS: usize = 3;
const MS_BETWEEN_KILLS: std::ops::Range<u64> = 1_000..4_000;

pub(super) struct Fleet {
    /// A request holds its replica until it is answered, so that no client has cause to repeat one.
    replicas: Vec<RwLock<Replica>>,
    random: RefCell<fastrand::Rng>,
    /// When each kill was sent, in milliseconds since the Unix epoch.
    pub(super) kills: RefCell<Vec<u64>>,
}

impl Fleet {
    pub(super) async fn start(command: &mut Command, seed: u64) -> Checked<Self> {
        let mut replicas = Vec::new();
        for _ in 0..REPLICAS {
            replicas.push(RwLock::new(Replica::start(command).await?));
        }
        let random = RefCell::new(fastrand::Rng::with_seed(seed));
        Ok(Self { replicas, random, kills: RefCell::default() })
    }

    /// Sends one request, once, to any replica that is up.
    pub(super) async fn send(&self, method: &str, path: &str, body: &Value) -> Checked<Value> {
        let replica = self.any().await;
        Ok(replica.client().fetch(method, path, body).await?)
    }

    async fn any(&self) -> RwLockReadGuard<'_, Replica> {
        let first = self.random.borrow_mut().usize(..REPLICAS);
        let mut others = self.replicas.iter().cycle().skip(first).take(REPLICAS);
        match others.find_map(|replica| replica.try_read().ok()) {
            Some(replica) => replica,
            None => self.replicas[first].read().await,
        }
    }

    /// Goes on until it is dropped, or a replica does not start.
    pub(super) async fn kill_at_random(&self, command: &mut Command) -> Checked {
        loop {
            let pause = self.random.borrow_mut().u64(MS_BETWEEN_KILLS);
            sleep(Duration::from_millis(pause)).await;
            let victim = self.random.borrow_mut().usize(..REPLICAS);
            let mut replica = self.replicas[victim].write().await;
            self.kills.borrow_mut().push(now_ms());
            replica.kill().await?;
            eprint!("{}", replica.log());
            *replica = Replica::start(command).await?;
        }
    }
}
