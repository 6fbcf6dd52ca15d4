use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use crate::support::*;

/// A SOCKS5 proxy (RFC 1928, with the password of RFC 1929) that joins clients to ports on loopback,
/// and reports each port.
fn proxy() -> (SocketAddr, mpsc::Receiver<u16>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, (report, ports)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let report = report.clone();
            thread::spawn(move || join(client, &report));
        }
    });
    (address, ports)
}

fn join(mut client: TcpStream, report: &mpsc::Sender<u16>) -> io::Result<()> {
    let read = |mut from: &TcpStream, count: u8| {
        let mut bytes = vec![0; count.into()];
        from.read_exact(&mut bytes).map(|()| bytes)
    };
    read(&client, read(&client, 2)?[1])?;
    client.write_all(&[5, 2])?;
    if read(&client, 9)? != b"\x01\x02me\x04p@ss" {
        return client.write_all(&[1, 1]);
    }
    client.write_all(&[1, 0])?;
    let target = read(&client, 10)?;
    assert_eq!(target[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
    let port = u16::from_be_bytes([target[8], target[9]]);
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    report.send(port).unwrap();
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    thread::scope(|scope| {
        for (mut from, mut to) in [(&client, &server), (&server, &client)] {
            scope.spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
        }
    });
    Ok(())
}

#[test]
fn signing_in_and_each_transport_go_through_a_socks_proxy_with_a_password() {
    let user = User::signed_out(Backend::start([says("Hi"), says("Hi"), says("Hi")]).unwrap());
    let (address, ports) = proxy();
    user.save("config.toml", format!("proxy = 'socks5://me:p%40ss@{address}'"));
    user.sign_in();
    assert_eq!(ports.try_iter().last(), Some(user.issuer.address().port()));
    for flags in ["--transport sse", "--transport websocket", "--record knot"] {
        assert!(user.run(&format!("ask Knot {flags}")).starts_with("exit 0\nHi\n"));
        assert_eq!(ports.try_iter().last(), Some(user.backend.address().port()), "{flags}");
    }
    assert_eq!(user.backend.connections(), 3);
}

#[test]
fn a_wrong_proxy_password_is_named_and_never_shown() {
    let user = User::with_token(says("Unused"));
    user.save("config.toml", format!("proxy = 'socks5://me:oops@{}'", proxy().0));
    for said in [user.run("ask Knot"), user.run("doctor")] {
        assert!(said.contains("Check the name and password") && !said.contains("oops"), "{said}");
    }
}
