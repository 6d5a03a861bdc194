//! What the last expression looks like as JSON.

use serde_json::json;

use crate::*;

#[tokio::test]
async fn no_value_is_silently_changed_into_another() {
    let repl = repl();
    for (code, expected) in [
        (
            "[None, True, 1, 2.5, 'é', (1, 2), {'a': {}}]",
            json!([null, true, 1, 2.5, "é", [1, 2], {"a": {}}]),
        ),
        ("2 ** 64 - 1", json!(u64::MAX)),
        ("2 ** 64", json!({"$int": "18446744073709551616"})),
        ("-2 ** 63 - 1", json!({"$int": "-9223372036854775809"})),
        ("0.1 + 0.2", json!(0.30000000000000004)),
        ("[float('nan'), -float('inf')]", json!([{"$float": "nan"}, {"$float": "-inf"}])),
        ("b'\\x00\\xff'", json!({"$bytes": "AP8="})),
        ("{1: 'a', '1': 'b'}", json!({"$dict": [[1, "a"], ["1", "b"]]})),
        ("{'$int': '5'}", json!({"$dict": [["$int", "5"]]})),
        ("{3}", json!({"$set": [3]})),
        (
            "import datetime\ndatetime.date(2020, 1, 2)",
            json!({"$repr": "datetime.date(2020, 1, 2)"}),
        ),
        ("a = []\na.append(a)\na", json!([{"$repr": "[...]"}])),
    ] {
        assert_eq!(eval(&repl, code).await, expected, "{code}");
    }
    assert_eq!(run(&repl, "None").await.output, None);
}

#[tokio::test]
async fn a_huge_or_deep_value_is_marked_as_truncated_and_the_snippet_is_kept() {
    let repl = repl();
    for huge in ["list(range(10 ** 6))", "'\"é' * 10 ** 6", "{str(n): n for n in range(200000)}"] {
        let value = eval(&repl, &format!("big = {huge}\nbig")).await;
        assert!(value["$truncated"].is_string() && value.to_string().len() < (1 << 20) + 32);
    }
    assert_eq!(eval(&repl, "len(big)").await, 200_000);
    assert_says(
        eval(&repl, "d = 0\nfor _ in range(500): d = {0: d}\nd").await,
        "nested too deeply",
    );
}

#[tokio::test]
async fn input_arrives_as_a_variable_unchanged() {
    let repl = repl();
    let input = json!({"n": u64::MAX, "list": [1.5, null], "$int": "x"});
    let with_input = ExecutionRequest { input: Some(input.clone()), ..request(&repl, "input") };
    assert_eq!(repl.execute(with_input).await.unwrap().output, Some(input));
}

#[tokio::test]
async fn the_output_limit_is_inclusive_and_cuts_between_characters() {
    let repl = repl();
    for (limit, kept, truncated) in
        [(5, "éé\n", false), (4, "éé", true), (3, "é", true), (0, "", true)]
    {
        let mut request = request(&repl, "print('éé')");
        request.sandbox.max_stdout_bytes = limit;
        let result = repl.execute(request).await.unwrap();
        assert_eq!((&*result.stdout, result.stdout_truncated), (kept, truncated));
    }
    let lines = run(&repl, "for n in range(5000): print(n)").await.stdout;
    assert!(lines.lines().eq((0..5000).map(|n| n.to_string())));
}

#[tokio::test]
async fn a_huge_exception_keeps_both_ends_of_its_traceback() {
    let result = run(&repl(), "raise ValueError('a' * 10 ** 7 + 'z')").await;
    let traceback = result.traceback.unwrap();
    assert!(
        traceback.len() < 20_000 && traceback.contains("ValueError: a") && traceback.ends_with('z')
    );
}
