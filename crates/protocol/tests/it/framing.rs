use bytes::Bytes;
use holdfast_protocol::{MAX_EVENT_BYTES, SseFramer};
use holdfast_types::Cause;
use proptest::prelude::*;
use sse_core::{SseDecoder, SseEvent};

fn frame(body: &[u8], chunk_size: usize) -> (Vec<Bytes>, SseFramer) {
    let (mut framer, mut events) = (SseFramer::default(), Vec::new());
    for chunk in body.chunks(chunk_size) {
        framer.handle_bytes(Bytes::copy_from_slice(chunk));
        events.extend(std::iter::from_fn(|| framer.poll_event().unwrap()).map(|event| event.data));
    }
    (events, framer)
}

#[test]
fn the_last_event_may_lack_its_blank_line() {
    for body in ["data: {}", "data: {}\n", "data: {}\r\n"] {
        assert_eq!(frame(body.as_bytes(), 3).1.finish().unwrap().data, "{}");
    }
    assert_eq!(frame(b"data: {\"cut", 3).1.finish(), None);
}

#[test]
fn an_event_over_the_limit_is_refused_before_it_ends() {
    for piece in [vec![b'x'; 1 << 20], [b"data:", &[b'x'; 1 << 20][..], b"\n"].concat()] {
        let (mut framer, piece) = (SseFramer::default(), Bytes::from(piece));
        let failure = (0..=MAX_EVENT_BYTES >> 20).find_map(|_| {
            framer.handle_bytes(piece.clone());
            framer.poll_event().err()
        });
        assert_eq!(failure.unwrap().cause(), Cause::ReplyTooLarge);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(2), cases: 1000, ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_events_of_an_independent_parser(
        body in "\u{feff}?((data|event|id|datax|)(|:|: |:  )[aé東:]{0,3}(\n|\r|\r\n)){0,24}",
        chunk_size in 1_usize..12,
    ) {
        let (mut oracle, mut rest) = (SseDecoder::new(), body.as_bytes());
        let expected: Vec<String> = std::iter::from_fn(|| oracle.next(&mut rest))
            .filter_map(|event| match event.unwrap() {
                SseEvent::Message(message) => Some(message.data),
                _ => None,
            })
            .collect();
        prop_assert_eq!(frame(body.as_bytes(), chunk_size).0, expected);
    }
}
