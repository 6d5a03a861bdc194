use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_working_folder_follows_the_session_and_the_session_follows_it() {
    let mut talk = Conversation::new(builder());
    let files = talk.journal.files().clone();
    files.write("data/a.txt", "one").await.unwrap();
    files.write("json.py", "raise SystemExit").await.unwrap();
    talk.value("out = open('b.txt', 'w'); out.close()\nopen('own.py', 'w').write('n = 5')").await;
    assert_eq!(talk.value("import own\nown.n, open('data/a.txt').read()").await, json!([5, "one"]));

    files.write("data/a.txt", "two").await.unwrap();
    files.remove("b.txt").await.unwrap();
    let code = "import os\nos.path.exists('b.txt'), open('data/a.txt').read()";
    assert_eq!(talk.value(code).await, json!([false, "two"]));

    talk.value("import shutil\nshutil.rmtree('data')\nopen('data', 'w').write('1')").await;
    talk.value("open('data', 'w').write('2')").await;
    assert_eq!(talk.files().await, ["data", "json.py", "own.py"]);
    talk.move_elsewhere();
    assert_eq!(talk.value("own.n, open('data').read()").await, json!([5, "2"]));
    assert_eq!(files.get("own.py").await.unwrap().unwrap().version, Some(0));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn files_in_a_folder_that_cannot_be_read_are_not_taken_for_removed() {
    for mode in ["0", "0o444"] {
        let talk = Conversation::new(builder());
        talk.journal.files().write("data/a.txt", "one").await.unwrap();
        let result = talk.run(&format!("import os\nos.chmod('data', {mode})")).await;
        assert_notes(&result, "Permission denied");
        assert_eq!(talk.files().await, ["data/a.txt"]);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_file_that_was_left_open_is_written_out() {
    let talk = Conversation::new(builder());
    talk.run("out = open('a.txt', 'w')\nout.write('late')").await;
    assert_eq!(talk.journal.files().read("a.txt").await.unwrap().unwrap(), "late");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn what_the_session_cannot_take_is_named() {
    let talk = Conversation::new(builder().max_returned_bytes(100));
    let code = "import os
os.symlink('/etc/passwd', 'link'); os.mkfifo('pipe')
for name, size in [('a:b', 1), ('big', 101), ('small', 2)]: open(name, 'w').write('x' * size)";
    let result = talk.run(code).await;
    for words in ["colon", r#""big" was not kept: at most 100 bytes"#, "'link'", "'pipe'"] {
        assert_notes(&result, words);
    }
    assert_eq!(talk.files().await, ["small"]);
    assert_eq!(talk.value("os.path.exists('big')").await, false);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn without_a_session_files_come_back_in_the_result_and_stay() {
    let repl = Conversation::new(builder()).repl;
    let run = async |code| repl.execute(request(&*repl, "python", code)).await.unwrap();
    let made = run("open('a', 'w').write('1')").await;
    assert_eq!(made.files, [adk_core::code::CodeFile::new("a", "1").unwrap()]);
    assert_eq!(run("import os\nos.remove('a')").await.removed, ["a"]);
}
