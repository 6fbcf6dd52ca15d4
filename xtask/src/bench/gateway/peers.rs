//! Starts each gateway in front of a backend, and reads what its process has used.

use std::any::Any;
use std::collections::HashMap;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use holdfast_replay::{ACCOUNT_ID, made_up_token};
use serde_json::json;

use crate::bench::measure::Cost;
use crate::conformance::{Api, Served, Server};
use crate::tools;

const OPENAI_OAUTH: &str = "openai-oauth@2.0.0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gateway {
    Holdfast,
    OpenaiOauth,
    Nginx,
}

pub(super) struct Running {
    pub(super) url: String,
    pub(super) key: String,
    /// The process's folder in `/proc`.
    facts: PathBuf,
    _stopped_on_drop: Box<dyn Any>,
}

impl Gateway {
    pub(super) const ALL: [Self; 3] = [Self::Holdfast, Self::OpenaiOauth, Self::Nginx];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Holdfast => "Holdfast",
            Self::OpenaiOauth => "openai-oauth",
            Self::Nginx => "nginx",
        }
    }

    pub(super) fn speaks(self, api: Api) -> bool {
        self != Self::Nginx || api == Api::Responses
    }

    pub(super) fn start(self, holdfast: &Path, backend: &str, zstd: bool) -> Result<Running> {
        let peer = match self {
            Self::OpenaiOauth => openai_oauth,
            Self::Nginx => nginx,
            Self::Holdfast => {
                // The peers have no other transport.
                let config = format!("transport = 'sse'\ncompression = {zstd}");
                let served = Served::start(holdfast, backend, &config)?;
                let (url, key) = (served.url.clone(), served.key()?.to_owned());
                return Ok(Running::new(url, key, served.process.0.id(), served));
            }
        };
        let home = tempfile::tempdir()?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = peer(home.path(), address.port(), backend)?;
        let mut process = Server(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?);
        let start = Instant::now();
        while TcpStream::connect(address).is_err() {
            let may_start = process.0.try_wait()?.is_none() && start.elapsed().as_secs() < 60;
            ensure!(may_start, "{} did not start", self.name());
            sleep(Duration::from_millis(50));
        }
        let url = format!("http://{address}/v1");
        Ok(Running::new(url, made_up_token(), process.0.id(), (process, home)))
    }
}

fn openai_oauth(home: &Path, port: u16, backend: &str) -> Result<Command> {
    let (token, grant) = (made_up_token(), home.join("auth.json"));
    let tokens = json!({
        "access_token": token, "id_token": token, "refresh_token": "unused", "account_id": ACCOUNT_ID,
    });
    fs::write(&grant, json!({"tokens": tokens}).to_string())?;
    let options = json!({
        "host": "127.0.0.1", "port": port, "authFilePath": grant,
        "baseURL": format!("{backend}/codex"), "tokenUrl": format!("{backend}/token"),
        // Or else it asks npm for the latest.
        "codexVersion": tools::CODEX.rsplit('@').next(),
    });
    let script = format!("await (await import('openai-oauth')).startOpenAIOAuthServer({options})");
    let mut node = tools::sandboxed("node", home)?;
    node.current_dir(tools::npm_install("openai-oauth", &[OPENAI_OAUTH])?);
    node.args(["--input-type=module", "--eval", &script]);
    Ok(node)
}

/// One process that copies bytes, which is the least that a gateway can do.
fn nginx(home: &Path, port: u16, backend: &str) -> Result<Command> {
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|name| format!("{name}_temp_path {name};")).concat();
    // One process never changes its user, but the default one has to exist, and may not.
    let config = format!(
        "daemon off; master_process off; user root; pid pid; error_log stderr;
        events {{ worker_connections 1024; }}
        http {{
            access_log off; client_max_body_size 0; {folders}
            proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off;
            proxy_buffer_size 16k; proxy_buffers 8 16k;
            server {{ listen 127.0.0.1:{port}; location /v1/ {{ proxy_pass {backend}/codex/; }} }}
        }}"
    );
    fs::write(home.join("nginx.conf"), config)?;
    let program = match Command::new("nginx").arg("-v").output() {
        Ok(_) => "nginx".into(),
        Err(_) => tools::conda("nginx", "nginx")?.with_file_name("sbin/nginx"),
    };
    let mut nginx = tools::sandboxed(program, home)?;
    nginx.arg("-p").arg(home).args(["-c", "nginx.conf", "-e", "stderr"]);
    Ok(nginx)
}

impl Running {
    fn new(url: String, key: String, process: u32, owner: impl Any) -> Self {
        let facts = format!("/proc/{process}").into();
        Self { url, key, facts, _stopped_on_drop: Box::new(owner) }
    }

    /// The CPU that the gateway spends during `work`, and the most memory that it has ever held.
    pub(super) fn cost_of(&self, work: impl FnOnce() -> Result<()>) -> Result<Cost> {
        let before = self.nanoseconds_by_thread()?;
        work()?;
        // What it does after the last byte counts too.
        sleep(Duration::from_millis(50));
        let after = self.nanoseconds_by_thread()?;
        let spent = after.iter().map(|(thread, now)| now - before.get(thread).unwrap_or(&0));
        let status = fs::read_to_string(self.facts.join("status"))?;
        let peak_kib = first_number(status.split_once("VmHWM:").unwrap_or_default().1)?;
        Ok(Cost { cpu_ms: spent.sum::<u64>() as f64 / 1e6, peak_mib: peak_kib as f64 / 1024.0 })
    }

    /// The total for the process is kept only in steps of 10 ms.
    fn nanoseconds_by_thread(&self) -> Result<HashMap<PathBuf, u64>> {
        let threads = fs::read_dir(self.facts.join("task"))?.flatten().map(|it| it.path());
        let alive =
            threads.filter_map(|it| Some((fs::read_to_string(it.join("schedstat")).ok()?, it)));
        alive.map(|(times, thread)| Ok((thread, first_number(&times)?))).collect()
    }
}

fn first_number(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().context("/proc lacks a figure")?.parse()?)
}
