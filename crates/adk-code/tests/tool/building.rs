//! What a toolset advertises, and what it refuses to be built from.

use std::time::Duration;

use adk_core::Effect;

use crate::*;

fn spec(builder: CodeToolsetBuilder) -> ToolSpec {
    builder.build().unwrap().tool().spec().clone()
}

#[tokio::test]
async fn only_what_the_executor_honours_is_advertised_and_accepted() {
    let mut fake = Fake::new();
    let fields = |spec: ToolSpec| {
        spec.schema["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    assert_eq!(fields(spec(fake.builder())), ["language", "code", "stdin", "files"]);

    (fake.capabilities.supports_stdin, fake.capabilities.supports_files) = (false, false);
    assert_eq!(fields(spec(fake.builder())), ["language", "code"]);
    assert_says(
        call(fake.builder(), json!({"code": "1", "stdin": ""})).await.unwrap_err(),
        "not `stdin`",
    );
    assert_says(
        call(fake.builder(), json!({"code": "1", "files": []})).await.unwrap_err(),
        "not `files`",
    );
}

#[tokio::test]
async fn the_language_is_optional_only_if_there_is_one() {
    let fake = Fake::new();
    assert_eq!(spec(fake.builder()).schema["required"], json!(["code"]));
    let both = || CodeToolset::builder(fake.clone());
    assert_eq!(spec(both()).schema["required"], json!(["language", "code"]));
    assert_says(call(both(), any_code()).await.unwrap_err(), "one of: python, shell");
    call(both(), json!({"language": "shell", "code": "ls"})).await.unwrap();
    assert_eq!(fake.last().0.language, ExecutionLanguage::Shell);
}

#[test]
fn the_spec_follows_the_executor() {
    let mut fake = Fake::new();
    let default = spec(fake.builder());
    assert_eq!(
        (&*default.name, default.effect, default.parallel_safe),
        ("execute_code", Effect::Mutating, false)
    );
    assert_says(&default.description, "It is not real.");
    let chosen = spec(fake.builder().parallel_safe().needs_approval());
    assert!(chosen.parallel_safe && chosen.needs_approval && !default.needs_approval);
    assert!(default.timeout.unwrap() > Limits::default().timeout);

    fake.capabilities.outside_effects = false;
    let with_tool = spec(fake.builder().tools([ToolSpec::new("send", "", json!({}))]));
    assert_eq!((with_tool.effect, with_tool.calls), (Effect::ReadOnly, vec!["send".into()]));
    assert_says(with_tool.description, "It can call send.");
}

#[test]
fn an_executor_in_process_needs_an_opt_in() {
    let mut fake = Fake::new();
    fake.capabilities.isolation = Isolation::InProcess;
    assert_says(fake.builder().build().unwrap_err(), "allow_in_process");
    fake.builder().allow_in_process().build().unwrap();
}

#[test]
fn a_bad_configuration_is_refused_by_name() {
    let builder = || Fake::new().builder();
    let limited = |change: fn(&mut Limits)| {
        let mut limits = Limits::default();
        change(&mut limits);
        builder().limits(limits)
    };
    let mut online = SandboxPolicy::default();
    online.network = true;
    for (builder, words) in [
        (builder().languages([""; 0]), "must not be empty"),
        (builder().languages(["erlang"]), "does not run `erlang`"),
        (builder().timeout(Duration::ZERO), "`timeout` must be above zero"),
        (builder().timeout(Duration::MAX), "24 hours"),
        (builder().policy(online), "network"),
        (builder().tools([ToolSpec::new("execute_code", "", json!({}))]), "itself"),
        (limited(|limits| limits.max_code_bytes = 0), "`max_code_bytes`"),
        (limited(|limits| limits.max_output_bytes = usize::MAX), "8 MiB"),
        (limited(|limits| limits.max_file_bytes *= 5), "`max_total_file_bytes`"),
    ] {
        assert_says(builder.build().unwrap_err(), words);
    }
}

#[test]
fn an_executor_that_does_not_claim_to_enforce_the_policy_is_refused() {
    let mut fake = Fake::new();
    fake.capabilities.enforces_network = false;
    assert_says(fake.builder().build().unwrap_err(), "cannot keep code from the network");
}

#[test]
fn the_default_limits_are_the_documented_ones() {
    let l = Limits::default();
    assert_eq!(
        [
            l.max_code_bytes,
            l.max_stdin_bytes,
            l.max_files,
            l.max_file_bytes,
            l.max_total_file_bytes,
            l.max_output_bytes
        ],
        [65_536, 65_536, 16, 1_048_576, 4_194_304, 1_048_576]
    );
    assert_eq!(l.timeout, Duration::from_secs(30));
}

#[tokio::test(start_paused = true)]
async fn an_executor_that_never_answers_gets_its_declared_overhead_and_no_more() {
    for (declared, waited) in [(None, 7), (Some(20), 25)] {
        let mut fake = Fake::doing(|_, _| std::future::pending());
        fake.capabilities.overhead =
            declared.map_or(fake.capabilities.overhead, Duration::from_secs);
        let start = tokio::time::Instant::now();
        call(fake.builder().timeout(Duration::from_secs(5)), any_code()).await.unwrap_err();
        assert_eq!(start.elapsed().as_secs(), waited);
    }
}
