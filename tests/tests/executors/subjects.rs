//! The executors that the contract is run against.

use std::sync::Arc;

use adk_core::code::CodeExecutor;
use adk_monty::{MontyExecutorBuilder, Worker};
use adk_tests::server::Server;

pub(crate) struct Subject {
    pub(crate) executor: Arc<dyn CodeExecutor>,
    _service: Option<Server>,
}

fn subject(executor: impl CodeExecutor + 'static) -> Subject {
    Subject { executor: Arc::new(executor), _service: None }
}

fn in_a_worker() -> MontyExecutorBuilder {
    MontyExecutorBuilder::new().worker(Worker::at(env!("CARGO_BIN_EXE_python_worker")))
}

pub(crate) fn monty_repl_in_process() -> Subject {
    subject(MontyExecutorBuilder::new().build_repl().unwrap())
}

pub(crate) fn monty_one_shot_in_process() -> Subject {
    subject(MontyExecutorBuilder::new().build_one_shot().unwrap())
}

pub(crate) fn monty_repl_in_a_worker() -> Subject {
    subject(in_a_worker().build_repl().unwrap())
}

pub(crate) fn monty_one_shot_in_a_worker() -> Subject {
    subject(in_a_worker().build_one_shot().unwrap())
}

#[cfg(target_os = "linux")]
pub(crate) fn bubblewrap() -> Subject {
    subject(adk_sandbox::BubblewrapExecutor::builder().build().unwrap())
}

#[cfg(target_os = "linux")]
pub(crate) fn cpython_repl() -> Subject {
    let factory = adk_sandbox::BubblewrapExecutor::builder().build_repl_factory().unwrap();
    Subject { executor: adk_core::code::ExecutorFactory::create(&factory).unwrap(), _service: None }
}

/// The real service and a real sandbox, reached through the tests' HTTP server.
#[cfg(target_os = "linux")]
pub(crate) fn remote() -> Subject {
    use adk_sandbox::{BubblewrapExecutor, RemoteExecutor, RemoteService};

    const TOKEN: &str = "a-token-for-the-tests";
    let service =
        RemoteService::new(BubblewrapExecutor::builder().build().unwrap(), TOKEN).unwrap();
    let server = Server::start([]);
    server.on_each("/execute", move |request| {
        let answer =
            service.handle(request.header("authorization").unwrap(), request.raw.as_bytes());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (status, body) = runtime.block_on(answer);
        adk_tests::server::Reply::page(status, "application/json", body)
    });
    let remote = RemoteExecutor::builder(server.origin() + "/execute").bearer_token(TOKEN);
    Subject { _service: Some(server), ..subject(remote.build().unwrap()) }
}
