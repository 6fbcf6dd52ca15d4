use std::io::{self, Write};
use std::time::Duration;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures::{StreamExt, stream};
use holdfast_image_policy::{ImageError, ImagePolicy, Problem};
use reqwest::{Body, Response};
use serde_json::json;

use crate::network::*;
use crate::pictures::*;

/// The ends of each special range, and each way to wrap an IPv4 address in an IPv6 one.
const NOT_PUBLIC: &str = "
    0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1
    127.255.255.255 168.63.129.16 169.254.0.0 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.0
    192.0.0.255 192.0.2.1 192.88.99.1 192.168.0.0 192.168.255.255 198.51.100.1 203.0.113.1
    224.0.0.1 239.255.255.255 240.0.0.0 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:8.8.8.8 ::ffff:198.18.0.1 ::ffff:0:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:2::1 2001:1ff::1 2001:db8::1 2002:7f00:1::
    3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 ff0e::1";

fn literal(ip: &str) -> String {
    if ip.contains(':') { format!("http://[{ip}]/") } else { format!("http://{ip}/") }
}

/// Fetches, expects a refusal, and checks how many connections it took.
async fn refused(
    url: &str,
    answers: &[&'static str],
    replies: Vec<Response>,
    policy: ImagePolicy,
) -> ImageError {
    let connections = replies.len();
    let network = Network::new(answers, replies);
    let error = network.fetcher(policy).fetch(url).await.unwrap_err();
    assert_eq!(network.connections().len(), connections, "{url} {answers:?}");
    error
}

async fn problem(url: &str, answers: &[&'static str], replies: Vec<Response>) -> Problem {
    refused(url, answers, replies, ImagePolicy::default()).await.problem()
}

#[tokio::test]
async fn no_special_address_is_dialled_as_a_literal_an_answer_or_a_redirect() {
    for ip in NOT_PUBLIC.split_whitespace() {
        let expected = Problem::NotPublic(ip.parse().unwrap());
        assert_eq!(problem(&literal(ip), &[], vec![]).await, expected);
        assert_eq!(problem(URL, &[ip], vec![]).await, expected);
        assert_eq!(problem(URL, &[], vec![redirect(&literal(ip))]).await, expected);
        assert_eq!(problem(URL, &[PUBLIC, ip], vec![redirect("//inner.test")]).await, expected);
    }
}

#[tokio::test]
async fn the_neighbours_of_special_ranges_are_public() {
    let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 \
                  172.32.0.0 192.0.1.0 198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 2003::1";
    for ip in public.split(' ') {
        let fetcher = Network::new(&[], [picture()]).fetcher(ImagePolicy::default());
        assert_upright_card(&fetcher.fetch(&literal(ip)).await.unwrap());
    }
}

#[tokio::test]
async fn no_spelling_of_loopback_is_dialled() {
    let hosts = "2130706433 0177.0.0.1 017700000001 0x7f000001 0x7f.1 127.1 127.0.0.1. \
                 %31%32%37.0.0.1 １２７。０。０。１ 127.0.0.1\\@images.test 127.0.0.1#@images.test";
    for host in hosts.split(' ') {
        let problem = problem(&format!("HTTP://{host}/"), &[], vec![]).await;
        assert_eq!(problem, Problem::NotPublic([127, 0, 0, 1].into()), "{host}");
    }
}

#[tokio::test]
async fn one_inward_answer_refuses_them_all() {
    for answer in ["8.8.8.8 10.0.0.1", "10.0.0.1 8.8.8.8", "8.8.8.8 ::1", "198.18.0.1 10.0.0.1"] {
        assert!(matches!(problem(URL, &[answer], vec![]).await, Problem::NotPublic(_)));
    }
}

#[tokio::test]
async fn a_name_that_rebinds_is_pinned_to_its_checked_answer_and_then_refused() {
    let network = Network::new(&[PUBLIC, "127.0.0.1"], [redirect("/b.png"), picture()]);
    let error = network.fetcher(ImagePolicy::default()).fetch(URL).await.unwrap_err();
    assert_eq!(error.problem(), Problem::NotPublic([127, 0, 0, 1].into()));
    assert_eq!(network.connections(), [format!("{URL} [{PUBLIC}:443]")]);
}

#[tokio::test]
async fn only_plain_http_urls_are_followed() {
    let long = format!("{URL}?{}", "a".repeat(8192));
    let urls = ["file:///a", "ftp://a.test", "data:,a", "http://me@a.test", "http://:pw@a.test"];
    for url in urls.into_iter().chain(["http://[fe80::1%25eth0]/", "http://[", &long]) {
        assert_eq!(problem(url, &[], vec![]).await, Problem::InvalidUrl);
        assert_eq!(problem(URL, &[], vec![redirect(url)]).await, Problem::InvalidUrl);
    }
}

#[tokio::test]
async fn an_error_shows_no_password_and_no_query() {
    let url = "https://me:secret@images.test:8443/a.png?signature=secret#secret";
    let error = refused(url, &[], vec![], ImagePolicy::default()).await;
    assert_eq!(error.name(), "https://images.test:8443/a.png");
}

#[tokio::test]
async fn a_fake_ip_is_explained_and_accepted_only_from_dns_by_choice() {
    let error = refused(URL, &["198.19.0.7"], vec![], ImagePolicy::default()).await;
    assert!(error.to_string().contains("accept_fake_ip"), "{error}");

    let policy = policy(json!({"accept_fake_ip": true}));
    Network::new(&["198.19.0.7"], [picture()]).fetcher(policy).fetch(URL).await.unwrap();
    for error in [
        refused("http://198.19.0.7/", &[], vec![], policy).await,
        refused(URL, &[], vec![redirect("http://198.19.0.7/")], policy).await,
        refused(URL, &["198.19.0.7 10.0.0.1"], vec![], policy).await,
    ] {
        assert!(matches!(error.problem(), Problem::NotPublic(_)), "{error}");
    }
}

#[tokio::test]
async fn a_host_out_of_reach_is_explained_by_the_proxy_if_there_is_one() {
    for (answer, behind_proxy) in [("", true), ("", false), (PUBLIC, true), (PUBLIC, false)] {
        let fetcher = Network::new(&[answer], []).fetcher(ImagePolicy::default());
        let error = fetcher.behind_proxy(behind_proxy).fetch(URL).await.unwrap_err();
        assert_eq!(error.to_string().contains("proxy"), behind_proxy, "{error}");
    }
}

#[tokio::test]
async fn three_redirects_are_followed_and_no_more() {
    let redirects = |count| (0..count).map(|_| redirect("next.png"));
    let network = Network::new(&[], redirects(3).chain([picture()]));
    network.fetcher(ImagePolicy::default()).fetch(URL).await.unwrap();
    let problem = problem(URL, &[], redirects(4).collect()).await;
    assert_eq!(problem, Problem::TooManyRedirects { limit: 3 });
}

#[tokio::test]
async fn the_status_the_media_type_and_the_bytes_must_all_be_right() {
    let good = || png(&card(8, 8));
    let broken = stream::iter([Ok(good()), Err(io::Error::other("reset"))]);
    let brotli = [("content-type", "image/png"), ("content-encoding", "br")];
    let cases = [
        (reply(404, &[("content-type", "image/png")], good()), Problem::Status(404)),
        (reply(302, &[], ""), Problem::Status(302)),
        (reply(200, &[], good()), Problem::MediaType),
        (reply(200, &[("content-type", "image/svg+xml")], good()), Problem::MediaType),
        (reply(200, &brotli, good()), Problem::ContentEncoding),
        (image_reply("<html>Sign in</html>"), Problem::NotAnImage),
        (image_reply(Body::wrap_stream(broken)), Problem::CutOff),
    ];
    for (reply, expected) in cases {
        assert_eq!(problem(URL, &[], vec![reply]).await, expected);
    }
}

fn compressed(bytes: &[u8]) -> [Response; 2] {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(bytes).and(deflate.write_all(bytes)).unwrap();
    [("GZIP", gzip.finish()), ("deflate", deflate.finish())].map(|(coding, body)| {
        let headers = [("content-type", "Image/PNG; q=1"), ("content-encoding", coding)];
        reply(200, &headers, body.unwrap())
    })
}

#[tokio::test]
async fn the_byte_limit_holds_before_and_after_decompression() {
    let policy = policy(json!({"max_download_bytes": 10_000}));
    for reply in compressed(&png(&card(16, 16))) {
        assert_upright_card(&Network::new(&[], [reply]).fetcher(policy).fetch(URL).await.unwrap());
    }
    let endless = stream::repeat(vec![0; 999]).map(Ok::<_, io::Error>);
    let plain = [image_reply(vec![0; 10_001]), image_reply(Body::wrap_stream(endless))];
    for reply in plain.into_iter().chain(compressed(&vec![0; 200_000])) {
        let error = refused(URL, &[], vec![reply], policy).await;
        assert_eq!(error.problem(), Problem::TooManyBytes { limit: 10_000 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_trickles_meets_the_one_timeout() {
    let trickle = stream::repeat(vec![0]).then(|byte| async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok::<_, io::Error>(byte)
    });
    let start = tokio::time::Instant::now();
    let replies = vec![redirect("b.png"), image_reply(Body::wrap_stream(trickle))];
    assert_eq!(problem(URL, &[], replies).await, Problem::Timeout { behind_proxy: false });
    assert_eq!(start.elapsed().as_secs(), 15);
}
