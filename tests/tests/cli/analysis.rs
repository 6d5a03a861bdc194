//! A file goes in, Python works on it over several processes, and files come out.

use std::{env, fs, process::Command};

use crate::*;

const SALES: &str = "month,region,revenue
2024-01,north,120.5
2024-01,\"south, coast\",80
2024-02,north,200
2024-02,Zürich,50.25
";

/// A session in which each turn is a process of its own that runs one snippet.
struct Analysis {
    server: Server,
    home: Home,
}

impl Analysis {
    fn new(config: &str) -> Self {
        let (server, home) = setup([], config);
        home.write("sales.csv", SALES);
        Self { server, home }
    }

    fn with_pandas() -> Self {
        let python = env::var("ADK_TEST_ANALYSIS_PYTHON").expect("a Python with pandas");
        Self::new(&format!("[code]\nexecutor = 'cpython'\ninterpreters.python = {python:?}"))
    }

    /// Returns all that the model was told of the snippet.
    fn turn(&self, session: &str, flags: &[&str], code: &str) -> String {
        self.server.push(python(code));
        self.server.push(Reply::text("Done."));
        self.home
            .adk(&[&["run", "--session", session, "--out", "out"], flags, &["Go"]].concat())
            .exits(0);
        let request = self.server.requests().pop().unwrap();
        let result = request.messages().iter().rfind(|message| message["role"] == "tool");
        result.unwrap()["content"].as_str().unwrap().into()
    }

    #[track_caller]
    fn assert_value(&self, session: &str, flags: &[&str], code: &str, value: serde_json::Value) {
        let expected = json!({"status": "success", "result": value});
        assert_eq!(self.turn(session, flags, code), expected.to_string());
    }

    fn saved(&self, name: &str) -> Vec<u8> {
        fs::read(self.home.path("out").join(name)).unwrap()
    }
}

fn totals_with_the_standard_library(executor: &str) {
    let analysis = Analysis::new(&format!("[code]\nexecutor = {executor:?}"));
    let read = "import csv
with open('sales.csv', newline='') as file:
    rows = list(csv.DictReader(file))
def revenue(row):
    return float(row['revenue'])
[row['region'] for row in rows]";
    let regions = json!(["north", "south, coast", "north", "Zürich"]);
    analysis.assert_value("s", &["--file", "sales.csv"], read, regions);
    let add = "totals = {}
for row in rows:
    totals[row['month']] = totals.get(row['month'], 0) + revenue(row)";
    assert_has(&analysis.turn("s", &[], add), "printed nothing");
    let write = "with open('totals.csv', 'w', newline='') as file:
    csv.writer(file).writerows(totals.items())";
    let saved = r#"{"name":"totals.csv","type":"text/csv","bytes":31}"#;
    assert_has(&analysis.turn("s", &[], write), saved);
    assert_eq!(analysis.saved("totals.csv"), b"2024-01,200.5\r\n2024-02,250.25\r\n");
}

#[test]
fn monty_analyses_a_csv_over_three_processes() {
    totals_with_the_standard_library("monty");
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn cpython_analyses_a_csv_over_three_processes() {
    totals_with_the_standard_library("cpython");
}

#[test]
#[ignore = "needs bubblewrap, and ADK_TEST_ANALYSIS_PYTHON"]
fn pandas_makes_a_chart_and_a_workbook_of_a_csv_over_three_processes() {
    let analysis = Analysis::with_pandas();
    let read = "import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.shape";
    analysis.assert_value("s", &["--file", "sales.csv"], read, json!([4, 3]));
    assert_has(&analysis.server.requests()[0].body.to_string(), "pandas, numpy, matplotlib");
    let add = "totals = df.groupby('month')['revenue'].sum()\ntotals.tolist()";
    analysis.assert_value("s", &[], add, json!([200.5, 250.25]));
    let told = analysis.turn("s", &[], "totals.plot.bar()\ntotals.to_excel('totals.xlsx')");

    assert!(told.contains("figure-1.png") && told.len() < 1000, "{told}");
    assert!(analysis.saved("figure-1.png").starts_with(b"\x89PNG"));
    let request = analysis.server.requests().pop().unwrap().body.to_string();
    assert_eq!(request.matches("data:image/png;base64,").count(), 1);
    let cells = "import openpyxl; print(*openpyxl.load_workbook('out/totals.xlsx').active.values)";
    let mut reader = Command::new(env::var_os("ADK_TEST_ANALYSIS_PYTHON").unwrap());
    let read = reader.args(["-c", cells]).current_dir(analysis.home.path("")).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&read.stdout),
        "('month', 'revenue') ('2024-01', 200.5) ('2024-02', 250.25)\n"
    );
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn a_program_in_bubblewrap_works_on_the_sessions_files() {
    let analysis = Analysis::new("");
    let flags = ["--executor", "bubblewrap", "--file", "sales.csv"];
    analysis.turn("s", &flags, "import os\nos.rename('sales.csv', 'kept.csv')");
    assert_has(
        &analysis.turn("s", &flags[..2], "import os\nprint(*os.listdir())"),
        r#""kept.csv\n""#,
    );
    assert_eq!(analysis.saved("kept.csv"), SALES.as_bytes());
}

/// The state is slow to make, so that Monty keeps a dump which is ahead of the fork.
fn variables_and_files_go_back_in_a_fork(executor: &str) {
    let analysis = Analysis::new(&format!("[code]\nexecutor = {executor:?}"));
    let change = |n: u32| {
        format!(
            "seen.append({n})\nbig = [str(i + {n}) for i in range(200000)]\nopen('last', 'w').write('{n}')"
        )
    };
    analysis.turn("s", &[], &format!("seen = []\n{}", change(1)));
    analysis.turn("s", &[], &change(2));
    let fork = analysis.home.adk(&["sessions", "fork", "s", "--at", "1"]).exits(0).stdout;
    let (fork, look) = (fork.trim(), "[seen, big[0], open('last').read()]");

    analysis.assert_value("s", &[], look, json!([[1, 2], "2", "2"]));
    analysis.home.adk(&["sessions", "delete", "s"]).exits(0);
    analysis.assert_value(fork, &[], look, json!([[1], "1", "1"]));

    analysis.turn(fork, &[], &change(3));
    let export = analysis.home.adk(&["sessions", "export", fork]).exits(0).stdout;
    analysis.home.write("fork.jsonl", export);
    analysis.home.adk(&["sessions", "import", "--db", "other", "fork.jsonl"]).exits(0);
    analysis.assert_value(fork, &["--db", "other"], look, json!([[1, 3], "3", "3"]));
}

#[test]
fn montys_variables_go_back_in_a_fork_and_move_with_an_export() {
    variables_and_files_go_back_in_a_fork("monty");
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn cpythons_variables_go_back_in_a_fork_and_move_with_an_export() {
    variables_and_files_go_back_in_a_fork("cpython");
}

/// Every new environment has pip, so this needs no network.
#[test]
#[ignore = "needs bubblewrap, and Python with venv"]
fn packages_are_installed_once_with_progress_and_the_doctor_tries_them() {
    let (server, home) = setup([], "[code]\npackages = ['pip']");
    for is_first in [true, false] {
        server.push(Reply::text("OK"));
        let doctor = home.adk(&["doctor", "--executor", "cpython"]).exits(0);
        assert_has(&doctor.stdout, "code: runs python (cpython)");
        assert_eq!(doctor.stderr.contains("Installing pip in"), is_first, "{}", doctor.stderr);
    }
}

#[test]
fn packages_that_cannot_be_used_are_named() {
    let (_server, home) = setup([], "[code]\npackages = ['--upgrade']");
    assert_one_error(home.adk(&["run", "Go"]), 2, &["code.packages", "code.executor"]);
    assert_one_error(home.adk(&["run", "--executor", "cpython", "Go"]), 2, &["is not a package"]);
}
