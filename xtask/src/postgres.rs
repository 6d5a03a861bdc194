//! A throwaway PostgreSQL server on loopback, with a password and TLS. The stores' tests include
//! this file, so it uses no other module.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    net::TcpListener,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// The server refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A running server. Dropping it stops the server and removes its files.
pub(crate) struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    is_root: bool,
    port: u16,
    password: String,
    server: Option<Child>,
}

impl Postgres {
    /// Starts a new cluster on a free port, with the server that is in the folder `programs`.
    pub(crate) fn start(programs: PathBuf) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("adk-postgres-").tempdir()?;
        let is_root = folder.path().metadata()?.uid() == 0;
        if is_root {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY))?;
        }
        let password = format!("pw{:016x}", RandomState::new().hash_one(0));
        let mut postgres = Self { programs, folder, is_root, port: 0, password, server: None };
        postgres.make_cluster()?;
        postgres.port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        postgres.launch()?;
        Ok(postgres)
    }

    /// Returns the URL of the database `postgres` for the superuser. It has no parameters.
    pub(crate) fn url(&self) -> String {
        format!("postgres://adk:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }

    /// Stops the server as a crash would, and waits until it has recovered on the same port.
    pub(crate) fn restart(&mut self) -> Result<()> {
        self.stop()?;
        self.launch()
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("LC_ALL", "C").stdin(Stdio::null());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn tool(&self, name: &str, arguments: &str) -> Command {
        let mut command = self.command(self.programs.join(name));
        command.args(arguments.split_whitespace());
        command
    }

    fn make_cluster(&self) -> Result<()> {
        let readable = |name, text: &str| {
            let path = self.folder.path().join(name);
            fs::write(&path, text)?;
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))
        };
        readable("password", &self.password)?;
        let settings = "-D data -U adk --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N";
        run(&mut self.tool("initdb", settings))?;

        // An authority of its own signs the server's certificate, for the name localhost alone.
        readable("extensions", "subjectAltName = DNS:localhost\n")?;
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        let beside = self.programs.join("openssl");
        let openssl = if beside.is_file() { beside } else { "openssl".into() };
        for arguments in [
            format!("req -x509 {key} -subj /CN=authority -keyout root.key -out data/root.crt"),
            format!("req {key} -subj /CN=localhost -keyout data/server.key -out request"),
            "x509 -req -in request -CA data/root.crt -CAkey root.key -set_serial 2 \
             -extfile extensions -out data/server.crt"
                .into(),
        ] {
            run(self.command(&openssl).args(arguments.split_whitespace()))?;
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let log = self.folder.path().join("log");
        let output = File::options().create(true).append(true).open(&log)?;
        let address = format!("-h 127.0.0.1 -p {}", self.port);
        let settings = "-D data -c unix_socket_directories= -c ssl=on -c ssl_ca_file=root.crt \
                        -c max_connections=300";
        let mut server = self.tool("postgres", &format!("{address} {settings}"));
        server.stdout(Stdio::null()).stderr(output);
        let mut is_ready = self.tool("pg_isready", &format!("{address} -U adk -d postgres"));
        let server = self.server.insert(server.spawn().context("cannot start PostgreSQL")?);
        let started = Instant::now();
        while !is_ready.output()?.status.success() {
            if server.try_wait()?.is_some() || started.elapsed() > START_TIMEOUT {
                bail!("PostgreSQL did not start:\n{}", fs::read_to_string(log)?);
            }
            sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        let Some(mut server) = self.server.take() else { return Ok(()) };
        if run(&mut self.tool("pg_ctl", "stop -D data -m immediate --no-wait")).is_err() {
            server.kill()?;
        }
        server.wait()?;
        Ok(())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            eprintln!("cannot stop PostgreSQL: {error:#}");
        }
    }
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot start {program:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program:?} ended with {}:\n{complaint}", output.status);
    Ok(())
}
