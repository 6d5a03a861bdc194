//! Ordinary programs must work despite the guards.

use adk_core::code::{CodeFile, ExecutionContext};

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap, Python and Node"]
async fn each_language_reads_its_input_arguments_and_modules() {
    let sandbox = builder().languages(["python", "shell", "javascript"]).build().unwrap();
    let node =
        "console.log(require('fs').readFileSync(0, 'utf8'), process.argv[2], require('./m'))";
    for (language, code, module) in [
        ("python", "import m, sys; print(input(), sys.argv[1], m.n)", ("m.py", "n = 7")),
        ("shell", r#". ./m.sh; echo "$(cat /dev/stdin)" "$1" $n"#, ("m.sh", "n=7")),
        ("javascript", node, ("m.js", "module.exports = 7")),
    ] {
        let mut request = request(&sandbox, language, code);
        (request.stdin, request.argv) = (Some("é".into()), vec!["--a '$b'".into()]);
        let mut context = ExecutionContext::default();
        context.files.push(CodeFile::new(module.0, module.1).unwrap());
        let result = sandbox.execute_with(request, context).await.unwrap();
        assert_eq!((&*result.stdout, &*result.files), ("é --a '$b' 7\n", &[][..]), "{result:#?}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_standard_library_works() {
    let code = "
import asyncio, concurrent.futures as f, getpass, hashlib, multiprocessing, shutil, sqlite3, ssl
import subprocess, tempfile, uuid, zlib
if __name__ == '__main__':
    db = sqlite3.connect('a.db')
    db.execute('pragma journal_mode=wal')
    db.execute('create table t as select 1')
    shutil.copy2('a.db', tempfile.mkdtemp())
    asyncio.run(asyncio.sleep(0.01))
    with multiprocessing.Pool(2) as pool: a = pool.map(abs, [-1, -2])
    with f.ThreadPoolExecutor(4) as pool: b = list(pool.map(abs, [-3, -4]))
    print(a, b, getpass.getuser(), subprocess.check_output('echo hi | tr h H', shell=True))";
    assert_eq!(python(builder(), code).await, r"[1, 2] [3, 4] sandbox b'Hi\n'");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_shell_has_its_usual_tools() {
    let code = r#"set -euo pipefail
seq 5 | sort -r | awk '{ s += $1 } END { print s }' | sed 's/1/one /' >a
tar czf a.tgz a; mkdir b; tar xzf a.tgz -C b; cp -a b c; mv c d; diff <(cat a) d/a
timeout 60 find d -type f | xargs grep -h one"#;
    let result = run(builder(), "shell", code).await;
    assert_eq!((&*result.stdout, &*result.stderr), ("one 5\n", ""));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Node"]
async fn node_has_threads_and_children_and_a_memory_limit() {
    let node = || builder().languages(["javascript"]).max_memory_bytes(256 << 20);
    let code = "const fs = require('fs/promises'), { execSync } = require('child_process');
fs.writeFile('a', execSync('echo hi')).then(() => fs.copyFile('a', 'b'))";
    let result = run(node(), "javascript", code).await;
    assert_eq!(result.files.get(1), Some(&CodeFile::new("b", "hi\n").unwrap()), "{result:#?}");
    let result = run(node(), "javascript", "Buffer.alloc(400e6, 1)").await;
    assert_eq!(result.status, ExecutionStatus::OutOfMemory, "{result:#?}");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_virtual_environment_brings_its_packages_and_nothing_beside_them() {
    let project = tempfile::tempdir().unwrap();
    let (venv, canary) = (project.path().join("venv"), project.path().join("canary"));
    let made = Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&venv).status();
    assert!(made.unwrap().success());
    let version = std::fs::read_dir(venv.join("lib")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(version.join("site-packages/extra.py"), "n = 7").unwrap();
    std::fs::write(version.join("site-packages/a.pth"), project.path().to_str().unwrap()).unwrap();
    std::fs::write(&canary, "").unwrap();

    let code = format!("import extra, os, zlib; print(extra.n, os.path.exists({canary:?}))");
    let chosen = builder().interpreter("python", venv.join("bin/python"));
    assert_eq!(python(chosen, &code).await, "7 False");
}
