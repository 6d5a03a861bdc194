//! Downloads, and what can go wrong with them.

use std::{fs, path::PathBuf, time::Duration};

use adk_infer::{EmbeddedModel, Progress, Quantisation};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    assert_fails,
    hub::{COMMIT, Fault, Hub, WEIGHTS, checksum},
    prepare, tiny,
};

fn blob(hub: &Hub) -> PathBuf {
    hub.cached("blobs").join(checksum(WEIGHTS, &tiny::weights(1)))
}

fn leave_partial(hub: &Hub, bytes: &[u8]) {
    fs::create_dir_all(hub.cached("blobs")).unwrap();
    fs::write(blob(hub).with_extension("incomplete"), bytes).unwrap();
}

/// Starts a download, and returns once `bytes` of the weights are on disk.
async fn download_until(hub: &Hub, bytes: u64) -> JoinHandle<Result<Vec<Progress>, String>> {
    let task = tokio::spawn(prepare(hub.builder()));
    let partial = blob(hub).with_extension("incomplete");
    while !fs::metadata(&partial).is_ok_and(|file| file.len() == bytes) {
        assert!(!task.is_finished(), "{:?}", task.await);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    task
}

#[tokio::test]
async fn the_size_is_told_first_and_the_files_land_in_the_standard_layout() {
    let hub = Hub::start([]).await;
    let steps = prepare(hub.builder()).await.unwrap();
    let size: u64 = tiny::files().iter().map(|file| file.1.len() as u64).sum();
    assert!(matches!(steps[0], Progress::WillDownload { bytes, .. } if bytes == size));
    let last = steps.iter().rfind(|step| matches!(step, Progress::Downloading { .. })).unwrap();
    assert!(
        matches!(*last, Progress::Downloading { done, total, .. } if [done, total] == [size; 2])
    );
    assert_eq!(steps.last(), Some(&Progress::Ready));

    assert_eq!(fs::read_to_string(hub.cached("refs/main")).unwrap(), COMMIT);
    for (name, bytes) in tiny::files() {
        assert!(fs::read(hub.cached(&format!("snapshots/{COMMIT}/{name}"))).unwrap() == bytes);
    }
}

#[tokio::test]
async fn a_cached_model_needs_neither_the_network_nor_the_original_weights() {
    let hub = Hub::start([]).await;
    let model = hub.builder().build().unwrap();
    assert!(!model.is_downloaded() && hub.state().requests.is_empty());
    model.prepare().await.unwrap();
    hub.state().requests.clear();
    fs::remove_file(blob(&hub)).unwrap();
    assert!(model.is_downloaded());
    assert_eq!(prepare(hub.builder()).await.unwrap(), [Progress::Loading, Progress::Ready]);
    assert!(hub.state().requests.is_empty());

    prepare(hub.builder().quantisation(Quantisation::Q4K)).await.unwrap();
    assert_eq!(hub.transfers(), [0]);
}

#[tokio::test]
async fn a_broken_transfer_resumes_for_as_long_as_it_advances() {
    let hub = Hub::start([100; 4].map(Fault::Cut).into_iter().chain([Fault::Status(503)])).await;
    prepare(hub.builder()).await.unwrap();
    assert_eq!(hub.transfers(), [0, 100, 200, 300, 400, 400]);
}

#[tokio::test]
async fn a_transfer_that_stays_broken_fails_and_the_next_attempt_resumes() {
    let hub = Hub::start([100, 0, 0, 0].map(Fault::Cut)).await;
    let model = hub.builder().build().unwrap();
    assert_fails(model.prepare().await, "run again to resume");
    model.prepare().await.unwrap();
    assert_eq!(hub.transfers(), [0, 100, 100, 100, 100]);
}

#[tokio::test]
async fn a_server_that_cannot_resume_sends_the_whole_file_once() {
    let hub = Hub::start([Fault::IgnoreRange]).await;
    leave_partial(&hub, &tiny::weights(1)[..500]);
    prepare(hub.builder()).await.unwrap();
    assert_eq!(hub.transfers(), [500]);
}

#[tokio::test]
async fn a_damaged_leftover_is_downloaded_again() {
    let hub = Hub::start([]).await;
    leave_partial(&hub, &[0; 500]);
    prepare(hub.builder()).await.unwrap();
    assert_eq!(hub.transfers(), [500, 0]);
}

#[tokio::test]
async fn a_file_that_differs_from_its_description_is_never_used() {
    for (fault, message) in [(Fault::Corrupt, "checksum"), (Fault::TooLong, "than it announced")] {
        let hub = Hub::start([fault]).await;
        assert_fails(prepare(hub.builder()).await, message);
        assert!(!blob(&hub).exists());
        prepare(hub.builder()).await.unwrap();
    }
}

#[tokio::test]
async fn nothing_is_fetched_without_room_for_it() {
    let hub = Hub::start([]).await;
    hub.state().claimed_size = Some(u64::MAX);
    assert_fails(prepare(hub.builder()).await, "free some space");
    assert!(hub.state().requests.iter().all(|request| request.line.starts_with("HEAD")));
}

#[tokio::test]
async fn the_weights_of_a_model_that_cannot_run_are_not_fetched() {
    let hub = Hub::start([]).await;
    hub.state().files[0].1 = br#"{"model_type": "bert"}"#.into();
    assert_fails(prepare(hub.builder()).await, r#"model_type is "bert""#);
    assert!(hub.transfers().is_empty());
}

#[tokio::test]
async fn the_token_stays_with_its_origin_and_out_of_errors() {
    let hub = Hub::start([Fault::Status(403)]).await;
    let builder = hub.builder().token("secret\n");
    assert!(!format!("{builder:?}").contains("secret"));
    let error = prepare(builder).await.unwrap_err();
    assert!(error.contains("403") && !error.contains("secret"), "{error}");
    assert_eq!(hub.transfers(), [0]);
    for request in &hub.state().requests {
        assert_eq!(request.token.as_deref(), (!request.at_storage).then_some("Bearer secret"));
    }
}

#[tokio::test]
async fn a_checksum_cannot_name_a_path() {
    let hub = Hub::start([]).await;
    hub.state().claimed_checksum = Some("../elsewhere");
    assert_fails(prepare(hub.builder()).await, "no commit, size and checksum");
}

/// The lock is on the file, so two models in one process contend exactly as two processes do.
#[tokio::test]
async fn a_second_downloader_waits_and_takes_over_when_the_first_is_dropped() {
    let hub = Hub::start([Fault::Stall(700)]).await;
    let first = download_until(&hub, 700).await;
    let (sender, mut steps) = mpsc::unbounded_channel();
    let second = hub.builder().on_progress(move |step| drop(sender.send(step))).build().unwrap();
    let second = tokio::spawn(async move { second.prepare().await });
    while steps.recv().await.unwrap() != Progress::Waiting {}
    assert_eq!(hub.transfers(), [0]);
    first.abort();
    second.await.unwrap().unwrap();
    assert_eq!(hub.transfers(), [0, 700]);
}

#[tokio::test]
async fn simultaneous_first_runs_download_and_quantise_once() {
    let hub = Hub::start([]).await;
    let runs = futures_util::future::try_join_all((0..3).map(|_| prepare(hub.builder())));
    let quantised =
        |steps: &&Vec<_>| steps.iter().any(|s| matches!(s, Progress::Quantising { .. }));
    assert_eq!(runs.await.unwrap().iter().filter(quantised).count(), 1);
    assert_eq!(hub.transfers(), [0]);
}

#[tokio::test]
async fn a_model_that_cannot_be_had_says_why() {
    let hub = Hub::start([]).await;
    assert_fails(prepare(hub.builder().offline(true)).await, "HF_HUB_OFFLINE");
    assert!(hub.state().requests.is_empty());
    assert_fails(prepare(hub.builder().repository("test/typo")).await, "test/typo; check the name");
    hub.state().files.pop();
    assert_fails(prepare(hub.builder()).await, "404 for model.safetensors");
}

#[test]
fn unusable_settings_are_refused_at_once() {
    for name in ["", "tiny", "a/b/c", "../b", "a/..", "a/b?c", "a b/c"] {
        assert_fails(EmbeddedModel::builder().repository(name).build(), "owner/name");
    }
    assert_fails(EmbeddedModel::builder().endpoint("example.test").build(), "HF_ENDPOINT");
    assert_fails(EmbeddedModel::builder().token("a\nb").build(), "HF_TOKEN");
    assert_fails(EmbeddedModel::builder().input_token_limit(0).build(), "too small");
    assert_fails("q5".parse::<Quantisation>(), "q8_0");
    assert_eq!("Q4_K".parse(), Ok(Quantisation::Q4K));
}
