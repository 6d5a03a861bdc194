use std::{env, path::Path};

use adk_core::code::ExecutionError;
use adk_sandbox::python_environment;

use super::*;

fn with_packages() -> Conversation {
    let python = env::var_os("ADK_TEST_ANALYSIS_PYTHON").expect("a Python with pandas");
    Conversation::new(builder().interpreter("python", python))
}

#[tokio::test]
#[ignore = "needs bubblewrap, and ADK_TEST_ANALYSIS_PYTHON"]
async fn frames_and_arrays_survive_with_their_views_and_are_stored_once() {
    let mut talk = with_packages();
    assert!(
        talk.repl.prompt_snippet().unwrap().contains("has pandas, numpy, matplotlib, openpyxl")
    );
    let make = "import numpy as np, pandas as pd
def make():
    n = np.arange(200_000)
    return pd.DataFrame({
        'x': n / 7, 'name': [f'n{i}' for i in n], 'day': pd.to_datetime(n, unit='s', utc=True),
        'kind': pd.Categorical(n % 3), 'gap': pd.array(n, 'Int64')})
df = make(); same = df; column = df['x']; by_kind = df.groupby('kind')
grid = np.arange(40_000.0).reshape(200, 200); row = grid[3]; turned = grid.T";
    talk.value(make).await;
    let before = talk.stored_bytes().await;
    assert_eq!(talk.value("shape = df.shape\nshape").await, json!([200_000, 5]));
    talk.move_elsewhere();
    assert_eq!(talk.value("df.equals(make()) and same is df and len(by_kind) == 3").await, true);
    assert!(talk.stored_bytes().await - before < before / 3);

    talk.value("df.loc[9, ['x', 'name']] = [-1.0, 'new']\ngrid[3, 0] = -2").await;
    talk.move_elsewhere();
    let code = "same.x[9], same.name[9], column[7], column[9] > 0, row[0], turned[0, 3]";
    assert_eq!(talk.value(code).await, json!([-1.0, "new", 1.0, true, -2.0, -2.0]));
}

#[tokio::test]
#[ignore = "needs bubblewrap, and ADK_TEST_ANALYSIS_PYTHON"]
async fn open_figures_become_files_unless_the_code_saved_them() {
    let talk = with_packages();
    let code = "import matplotlib
matplotlib.use('Agg')
import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.show()
fig, ax = plt.subplots(); ax.bar(['a'], [1]); fig.savefig('own.png')
plt.figure(); plt.plot([2, 1]);";
    talk.value(code).await;
    talk.value("ax.set_title('Later'); fig.savefig('own.png')").await;
    assert_eq!(talk.files().await, ["figure-1.png", "figure-2.png", "own.png"]);
    let figure = talk.journal.files().get("figure-2.png").await.unwrap().unwrap();
    assert_eq!(figure.media_type(), "image/png");
    assert_notes(&talk.run("plt.savefig('late.png')").await, "'late.png' is blank");
}

#[tokio::test]
#[ignore = "needs bubblewrap, and ADK_TEST_ANALYSIS_PYTHON"]
async fn a_workbook_that_is_half_made_survives() {
    let mut talk = with_packages();
    let begin = "import openpyxl
from openpyxl.styles import Font
book = openpyxl.Workbook(); sheet = book.active
sheet['A1'] = 1; sheet['A1'].font = Font(bold=True); sheet.column_dimensions['A'].width = 30";
    talk.value(begin).await;
    talk.move_elsewhere();
    let finish = "sheet['B1'] = 2; sheet['B1'].font = Font(size=20); book.save('a.xlsx')
read = openpyxl.load_workbook('a.xlsx').active
[(c.value, c.font.b, c.font.sz) for c in read[1]], read.column_dimensions['A'].width";
    assert_eq!(talk.value(finish).await, json!([[[1, true, null], [2, false, 20.0]], 30.0]));
}

/// Writes the smallest wheel that pip installs.
const WHEEL: &str = r#"import sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w') as wheel:
    wheel.writestr('tiny.py', 'answer = 42')
    wheel.writestr('tiny-1.dist-info/METADATA', 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n')
    wheel.writestr('tiny-1.dist-info/WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n')
    wheel.writestr('tiny-1.dist-info/RECORD', '')"#;

#[tokio::test]
#[ignore = "needs bubblewrap, and Python with venv"]
async fn an_environment_is_made_once_and_a_failed_one_is_not_used() {
    let cache = tempfile::tempdir().unwrap();
    let wheel = cache.path().join("tiny-1-py3-none-any.whl");
    let install = |package: &str| {
        let mut lines = 0;
        (python_environment(None, &[package.into()], cache.path(), |_| lines += 1), lines)
    };
    assert!(matches!(install("--index-url=x").0, Err(ExecutionError::Invalid(_))));
    let package = format!("tiny @ file://{}", wheel.display());
    assert!(install(&package).0.unwrap_err().to_string().contains("No such file"));

    let python = Path::new("/usr/bin/python3");
    assert!(Command::new(python).args(["-c", WHEEL]).arg(&wheel).status().unwrap().success());
    let (made, lines) = install(&package);
    assert!(lines > 1);
    assert_eq!(install(&package), (made.clone(), 0));
    let talk = Conversation::new(builder().interpreter("python", made.unwrap()));
    assert!(talk.repl.prompt_snippet().unwrap().contains("Python has tiny."));
    assert_eq!(talk.value("import tiny\ntiny.answer").await, 42);
}
