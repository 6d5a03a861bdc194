//! Accepts connections until it is told to stop, and then drains.

use std::{fmt, net::SocketAddr, pin::pin, time::Duration};

use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{api::Api, connection};

/// How long clients may take to read their last events, once every run has ended.
const FAREWELL: Duration = Duration::from_secs(3);

/// A server that has its address.
pub struct Server {
    pub(crate) listener: TcpListener,
    pub(crate) address: SocketAddr,
    pub(crate) api: Api,
}

impl Server {
    /// Returns the address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown` is ready, and then drains: it takes no new work, waits for the runs
    /// in progress, and cancels those that outlast the [timeout](crate::ServerBuilder::drain_timeout).
    /// Detached runs are handed over at once, for another server or the next start to continue.
    /// Either way, a running tool finishes and its receipt is stored before this returns.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, api, .. } = self;
        let (router, service) = (api.router(), api.service.clone());
        let mut connections = JoinSet::new();
        let accepting = async {
            let mut shutdown = pin!(shutdown);
            loop {
                tokio::select! {
                    () = &mut shutdown => break drop(listener),
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept() => match accepted {
                        Ok((socket, _)) => {
                            let (router, service) = (router.clone(), service.clone());
                            connections.spawn(connection::serve(socket, router, service));
                        }
                        Err(error) => {
                            tracing::warn!("cannot accept a connection: {error}");
                            sleep(Duration::from_millis(100)).await;
                        }
                    },
                }
            }
        };
        api.run(accepting).await;
        let _ = timeout(FAREWELL, async { while connections.join_next().await.is_some() {} }).await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
