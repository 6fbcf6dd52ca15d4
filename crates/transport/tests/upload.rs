//! A large upload, against a server that shows the order of a socket's frames.
#![expect(clippy::unwrap_used)]

use std::future::poll_fn;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::SinkExt;
use holdfast_protocol::Body;
use holdfast_transport::{Network, Outgoing, Route, Settings, Wire};
use holdfast_types::{AccessToken, Model, Request, Transport};
use sha1::{Digest, Sha1};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use yawc::frame::{Frame, OpCode};
use yawc::{Options, Role, WebSocket};

async fn accept(listener: TcpListener) -> WebSocket<TcpStream> {
    let (mut stream, _) = listener.accept().await.unwrap();
    let (mut lines, mut key) = (BufReader::new(&mut stream).lines(), String::new());
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        key.extend(line.strip_prefix("sec-websocket-key: "));
    }
    let proof = BASE64_STANDARD.encode(Sha1::digest(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
    let head = format!(
        "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
         sec-websocket-accept: {proof}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    WebSocket::from_stream(stream, Role::Server, Options::default()).unwrap()
}

/// The backend closes a socket that sends no pong, however busy it is uploading.
#[tokio::test]
async fn a_ping_is_answered_in_the_middle_of_an_upload() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = async {
        let mut socket = accept(listener).await.into_streaming();
        socket.send(Frame::ping("")).await.unwrap();
        let mut bytes_before = 0;
        loop {
            let frame = socket.next_frame().await.unwrap();
            bytes_before += frame.payload().len();
            if frame.is_fin() {
                return (frame.opcode(), bytes_before);
            }
        }
    };
    let client = async {
        let route = Route::to(url.parse().unwrap(), &Network::default()).unwrap();
        let wire = Wire::new(route, Settings { compression: false, ..Settings::default() });
        let body = Body::new(&Request::new("a".repeat(15 << 20)), &Model::named("m"));
        let mut outgoing = Outgoing::new(body, AccessToken::new("token"));
        outgoing.transport = Transport::WebSocket;
        let mut exchange = wire.send(outgoing).await.unwrap();
        poll_fn(|context| exchange.poll_frame(context)).await
    };
    tokio::select! {
        // It waits only behind what the kernel had already taken.
        (opcode, bytes_before) = server => assert!(opcode == OpCode::Pong && bytes_before < 8 << 20),
        ending = client => panic!("{ending:?}"),
    }
}
