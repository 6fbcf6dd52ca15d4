//! A request body for each API of a real gateway on loopback. None may be answered with a 5xx.
#![no_main]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{LazyLock, mpsc};

use holdfast::{AccessToken, Client, Config, Transport};
use holdfast_gateway::{Gateway, Settings};
use holdfast_replay::{Backend, Received, Script, made_up_token};

static ADDRESS: LazyLock<String> = LazyLock::new(|| {
    let (report, bound) = mpsc::channel();
    let serve = async move {
        let answer =
            Script::named("a").reasoning("").text("Hi there").tool_call("f", "{}").completed();
        let checkpoint = Script::named("b").compaction("sealed").completed();
        let answer = move |request: &Received| match request.full_input().last() {
            Some(last) if last["type"] == "compaction_trigger" => checkpoint.clone(),
            _ => answer.clone(),
        };
        let backend = Backend::builder().logging(false).answer_with(answer).unwrap();
        let config =
            Config { base_url: backend.url(), transport: Transport::Sse, ..Config::default() };
        let client = Client::new(&config, AccessToken::new(made_up_token())).unwrap();
        let mut settings = Settings::default();
        settings.listen.set_port(0);
        let gateway = Gateway::bind(client, &"fuzzing-key".parse().unwrap(), settings).unwrap();
        report.send(gateway.base_url().split('/').nth(2).unwrap().to_owned()).unwrap();
        gateway.serve(std::future::pending()).await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::spawn(move || runtime.block_on(serve));
    bound.recv().unwrap()
});

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for path in ["responses", "responses/compact", "chat/completions"] {
        let (address, length) = (&*ADDRESS, body.len());
        let head = format!(
            "POST /v1/{path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer fuzzing-key\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
        );
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        let reply = String::from_utf8(reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 2") || reply.starts_with("HTTP/1.1 4"), "{reply}");
    }
});
