//! Decoding and encoding, each at its usual size and at a tenth of it.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use holdfast_protocol::{Body, Decoder, Item, Model, Request, SseFramer};
use holdfast_replay::Workload;

fn decode(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("decode");
    for (name, workload) in [
        ("tiny", Workload::text(20)),
        ("text/10k", Workload::text(10_000)),
        ("text/100k", Workload::text(100_000)),
        ("tool/26kB", Workload::tool_call(26_214)),
        ("tool/256kB", Workload::tool_call(256 << 10)),
        ("big/800kB", Workload::big_event(838_860)),
        ("big/8MB", Workload::big_event(8 << 20)),
    ] {
        let body = Bytes::from(workload.turn.to_sse());
        group.throughput(Throughput::Bytes(body.len() as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let (mut framer, mut decoder) = (SseFramer::default(), Decoder::default());
                for piece in body.chunks(16 << 10) {
                    framer.handle_bytes(body.slice_ref(piece));
                    while let Some(event) = framer.poll_event().unwrap() {
                        decoder.handle_event(event).unwrap();
                        while black_box(decoder.poll_chunk()).is_some() {}
                    }
                }
            });
        });
    }
}

fn encode(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("encode");
    for messages in [200, 2_000] {
        let history = Workload::history(messages);
        let body = || {
            let input = history.iter().map(Item::user).collect();
            Body::new(&Request { input, ..Request::default() }, &Model::named("m"))
        };
        group.throughput(Throughput::Bytes(body().to_json().len() as u64));
        group.bench_function(format!("plain/{messages}"), |it| it.iter(|| body().to_json()));
        group
            .bench_function(format!("zstd/{messages}"), |it| it.iter(|| body().to_zstd().unwrap()));
    }
}

criterion_group!(benches, decode, encode);
criterion_main!(benches);
